# A miniature study, for two cores. Its result means nothing.
grid:
  game: chaser
  method: inda
  augmentation: crop
  seed: 1000
set:
  steps: 1024
  ppo: {num_envs: 16, rollout: 16, minibatches: 2}
  da: {interval: 2, epochs: 1}
  eval: {episodes: 16}
search:
  da.lr: {low: 1e-5, high: 1e-2, log: true}
trials: 6
parallel: 2
prune: [50%]
