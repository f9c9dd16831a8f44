# The per-game tables of each augmentation, in both modes.
grid:
  - game: [climber, jumper, ninja]
    mode: easy
    method: [ppo, rad, drac, inda, exda]
    augmentation: [random_conv, color_jitter, grayscale, cutout_color]
  - game: [climber, jumper, ninja]
    mode: easy
    method: [rand_fm, oracle]
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: [ppo, rad, drac, inda, exda]
    augmentation: [random_conv, color_jitter, grayscale]
  - game: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    method: rand_fm
  - game: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
    method: [oracle, ppo, rad, drac, inda, exda]
    augmentation: cutout_color
set:
  seed: 0..4
report: [table_08, table_09, table_10, table_11, table_14, table_15, table_16, table_17, table_18,
  table_19, table_20, table_21, table_22, table_23, table_24, table_25, table_26, table_27]
