# ExDA with a fresh student, and with a value term. The games are inferred.
grid:
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: [exda, exda_reinit, exda_value]
  - game: [climber, jumper, ninja]
    mode: easy
    method: [exda, exda_reinit, exda_value]
set:
  seed: 0..4
  augmentation: random_conv
  eval.curves: [train, test_bg]
report: [figure_14, figure_15]
