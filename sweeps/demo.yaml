# A miniature: the real path from Procgen to LaTeX in a few minutes on two cores. Its scores reproduce nothing.
name: demo
grid:
  game: [chaser]
  method: [ppo, inda, exda]
  augmentation: [random_conv]
  seed: [0, 1]
set:
  steps: 2560
  ppo: {num_envs: 16, rollout: 16, minibatches: 2}
  da: {epochs: 1}
  exda: {frames: 512, epochs: 3}
  eval: {episodes: 16, curves: [train], curve_every: 20%, curve_episodes: 6}
