# A check that drqv2 learns from pixels, with a network and a budget small enough for a CPU.
grid:
  game: cartpole_swingup
  method: drqv2
set:
  steps: 180k
  sac: {batch: 64, hidden: 256, action_repeat: 8, update_period: 1, warmup_agent_steps: 500, lr: 5e-4}
  drqv2.decay_agent_steps: 6000
  eval: {episodes: 10, curves: train, curve_every: 20k}
