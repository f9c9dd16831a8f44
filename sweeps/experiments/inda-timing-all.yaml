# InDA[S, T] on every game. The games of the two colour augmentations are inferred.
grid:
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: inda
    augmentation: random_conv
  - game: [climber, coinrun, heist, jumper, maze, ninja]
    method: inda
    augmentation: color_jitter
  - game: [climber, jumper, ninja]
    mode: easy
    method: inda
    augmentation: [random_conv, color_jitter]
  - game: [bigfish, chaser, dodgeball, heist, maze, plunder]
    method: inda
    augmentation: crop
    eval.curves: [train, test_lv]
set:
  seed: 0..4
  da.window: [[0, 0], [0, 20%], [80%, 100%], [0, 100%]]
  eval.curves: [train, test_bg]
report: [figure_17, figure_18, figure_19, figure_20, figure_21, figure_22]
