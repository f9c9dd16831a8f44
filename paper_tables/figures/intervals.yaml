kind: intervals
title: Interquartile means of the main benchmark
note: Bars are 95% bootstrap intervals, which include PPO's own noise.
methods: [ppo, rad, drac, drac_pagrad, inda, exda]
splits: [train, test_bg, test_lv]
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    augmentation: random_conv
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
    augmentation: color_jitter
  - games: [bigfish, chaser, dodgeball, heist, maze, plunder]
    augmentation: crop
