kind: scores
title: Training scores with color jitter (easybg)
published: 16
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: color_jitter
splits: train
methods: [oracle, ppo, rad, drac, inda, exda]
