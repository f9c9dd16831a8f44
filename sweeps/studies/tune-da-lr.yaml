# A continuous search of InDA's learning rate, which gives up on trials that lag.
grid:
  game: [heist, chaser]
  method: inda
  augmentation: crop
search:
  da.lr: {low: 1e-5, high: 3e-3, log: true}
sampler: tpe
trials: 24
prune: [40%, 70%]
objective: test_lv
