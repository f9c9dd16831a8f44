# A check that the fast path learns as it should. paper_tables/measured has the curves of two seeds.
name: heist-learns
grid:
  game: heist
  method: ppo
set:
  steps: 10M
  eval: {splits: train, episodes: 500, curves: train, curve_every: 1M, curve_episodes: 500}
