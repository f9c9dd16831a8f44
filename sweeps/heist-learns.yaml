# A check that the fast path learns as it should. A prototype on torch's own convolutions scored 4.1 at 2M
# steps, 5.2 at 4M, 6.6 at 6M, 7.6 at 8M and 8.0 at 10M, with one seed.
name: heist-learns
grid:
  game: heist
  method: ppo
set:
  steps: 10M
  eval: {splits: train, episodes: 500, curves: train, curve_every: 1M, curve_episodes: 500}
