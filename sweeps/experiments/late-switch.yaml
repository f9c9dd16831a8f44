# The loss changes after 20M steps of PPO. The games and the test splits are inferred.
grid:
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: [ppo, inda, drac, rad, rand_fm]
    augmentation: random_conv
    eval.curves: [train, test_bg]
  - game: [climber, jumper, ninja]
    mode: easy
    method: [ppo, inda, drac, rad, rand_fm]
    augmentation: random_conv
    eval.curves: [train, test_bg]
  - game: [bigfish, chaser, dodgeball, heist, maze, plunder]
    method: [ppo, inda, drac]
    augmentation: crop
    eval.curves: [train, test_lv]
set:
  seed: 0..4
  start.steps: 80%
report: [figure_10, figure_11, figure_12, figure_13]
