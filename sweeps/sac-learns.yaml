# SAC from states on cartpole_swingup, with networks and a budget that suit two cores. It should pass 700.
grid:
  game: cartpole_swingup
  method: sac_state
  seed: [0, 1]
set:
  steps: 80k  # simulator steps
  sac: {action_repeat: 8, hidden: 256, batch: 256, lr: 1e-3, alpha_lr: 1e-3, tau: 0.01, warmup_agent_steps: 1000}
  eval: {curves: [train], curve_every: 10k}
