# Appendix B.2: ExDA's learning rate and minibatch count. The paper does not name the games of its search.
grid:
  game: [heist, jumper]
  method: exda
  augmentation: random_conv
search:
  exda.lr: [5e-4, 1e-3, 2e-3]
  exda.minibatches: [1024, 2048, 4096]
sampler: grid
objective: test_bg
