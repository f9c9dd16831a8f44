# A check that PPO learns with the paper's settings: its first million steps, under an hour on two cores.
name: ppo-learns
grid:
  game: starpilot
  method: ppo
set:
  steps: 1M
  eval: {splits: train, episodes: 200, curves: train, curve_every: 20%}
