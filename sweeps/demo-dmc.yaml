# A miniature of SAC, DrQ and ExDA on DeepMind Control, for two cores. Its scores reproduce nothing.
name: demo-dmc
grid:
  - {game: cartpole_swingup, method: [sac_state, sac, drq]}
  - {game: cartpole_swingup, method: exda, augmentation: random_conv}
set:
  steps: 4000  # simulator steps
  sac: {action_repeat: 20, batch: 16, hidden: 256, warmup_agent_steps: 100}
  exda: {teacher: sac, epochs: 2, lr: 1e-4}
  eval: {episodes: 2, curves: [train], curve_every: 25%, curve_episodes: 1}
