# The main benchmark with grayscale and with cutout_color.
grid:
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: [ppo, rad, drac, drac_pagrad, inda, exda]
    augmentation: grayscale
  - game: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
    method: [ppo, rad, drac, drac_pagrad, inda, exda]
    augmentation: cutout_color
set:
  seed: 0..4
report: [table_07]
