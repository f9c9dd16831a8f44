kind: scores
title: Scores on unseen backgrounds with random convolution (easybg)
published: 11
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: random_conv
splits: test_bg
methods: [oracle, ppo, rad, rand_fm, drac, inda, exda]
