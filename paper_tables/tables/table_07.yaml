kind: summary
title: Benchmark with further augmentations
published: 7
methods: [ppo, rad, drac, drac_pagrad, inda, exda]
splits: [train, test_bg, test_lv]
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    augmentation: grayscale
  - games: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
    augmentation: cutout_color
