kind: scores
title: Training scores with grayscale (easybg)
published: 18
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: grayscale
splits: train
methods: [oracle, ppo, rad, drac, inda, exda]
