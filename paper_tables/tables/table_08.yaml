kind: scores
title: Training scores with random convolution (easy)
published: 8
games: [climber, jumper, ninja]
mode: easy
augmentation: random_conv
splits: train
methods: [ppo, rad, rand_fm, drac, inda, exda]
