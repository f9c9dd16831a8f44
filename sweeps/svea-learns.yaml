# A check that svea learns from pixels, with a network and a budget small enough for a CPU.
grid:
  game: cartpole_swingup
  method: svea
set:
  steps: 96k
  sac: {batch: 64, hidden: 256, encoder: sac_ae, features: 50, warmup_agent_steps: 500, first_updates: 1}
  eval: {episodes: 10, curves: train, curve_every: 20k}
