# A check that PPO learns with the paper's settings: the start of one run, about half an hour on two cores.
name: ppo-learns
grid:
  game: starpilot
  method: ppo
set:
  steps: 600k
  eval: {splits: train, episodes: 200, curves: train, curve_every: 200k}
