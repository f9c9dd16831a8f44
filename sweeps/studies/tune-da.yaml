# Appendix B.1: InDA's learning rate and interval. The paper does not name the games of its search.
grid:
  game: [heist, chaser]
  method: inda
  augmentation: crop
search:
  da.lr: [1e-3, 5e-4, 2e-4, 1e-4, 5e-5]
  da.interval: [1, 5, 10]
sampler: grid
objective: test_lv
