# Training on more backgrounds, beside ExDA trained on one and tested on 15. B = 5 is inferred.
grid:
  - game: heist
    mode: [easybg, easybg-5, easybg-15]
    method: [ppo, inda]
  - game: heist
    method: exda
    eval.mode: [null, easybg-15]
set:
  seed: 0..4
  augmentation: random_conv
  eval.curves: [train]
report: [figure_09]
