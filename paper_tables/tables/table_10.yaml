kind: scores
title: Training scores with random convolution (easybg)
published: 10
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: random_conv
splits: train
methods: [oracle, ppo, rad, rand_fm, drac, inda, exda]
