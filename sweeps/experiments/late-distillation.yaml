# Each way of distilling crop, switched on after 20M steps of PPO. That the test curve is test_lv is inferred.
grid:
  - game: [bigfish, chaser, dodgeball, heist, maze, plunder]
    method: [ppo, exda, exdrac]
  - game: [bigfish, chaser, dodgeball, heist, maze, plunder]
    method: [inda, drac, drac_pagrad]
    start.steps: 80%
set:
  seed: 0..4
  augmentation: crop
  eval.curves: [train, test_lv]
report: [figure_04]
