# UCB-InDA with five augmentations, with and without identity. That UCB-ExDA distils random_conv is inferred.
grid:
  - game: heist
    method: [ppo, inda, exda, ucb_exda]
  - game: heist
    method: ucb_inda
    ucb.identity_arm: [true, false]
set:
  seed: 0..4
  augmentation: random_conv
  ucb.arms: crop+random_conv+grayscale+color_jitter+cutout_color
  eval.curves: [train, test_bg]
report: [figure_16]
