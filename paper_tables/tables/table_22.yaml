kind: scores
title: Training scores with cutout color (easybg)
published: 22
games: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
mode: easybg
augmentation: cutout_color
splits: train
methods: [oracle, ppo, rad, drac, inda, exda]
