# The main benchmark: colour changes where the view follows the agent, and crop where it does not.
grid:
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: [ppo, rad, drac, drac_pagrad, inda, exda]
    augmentation: [random_conv, color_jitter]
  - game: [bigfish, chaser, dodgeball, heist, maze, plunder]
    method: [ppo, rad, drac, drac_pagrad, inda, exda]
    augmentation: crop
set:
  seed: 0..4
report: [table_01, table_12, table_13, aggregates, intervals, profiles]
