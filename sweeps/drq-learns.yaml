# A check that DrQ learns from pixels, with a batch and hidden layers small enough for two cores.
name: drq-learns
grid:
  game: cartpole_swingup
  method: drq
set:
  steps: 80k
  drq: {k: 1, m: 1}
  sac: {batch: 64, hidden: 256}
  eval: {episodes: 10, curves: train, curve_every: 10k}
