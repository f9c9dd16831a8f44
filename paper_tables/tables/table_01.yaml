kind: summary
title: Benchmark of InDA and ExDA
published: 1
methods: [ppo, rad, drac, drac_pagrad, inda, exda]
splits: [train, test_bg, test_lv]
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    augmentation: random_conv
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    augmentation: color_jitter
  - games: [bigfish, chaser, dodgeball, heist, maze, plunder]
    augmentation: crop
