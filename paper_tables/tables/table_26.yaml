kind: scores
title: Scores on unseen levels with cutout color (easybg)
published: 26
games: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
mode: easybg
augmentation: cutout_color
splits: test_lv
methods: [ppo, rad, drac, inda, exda]
