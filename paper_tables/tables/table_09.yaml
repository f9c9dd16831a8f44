kind: scores
title: Scores on unseen backgrounds with random convolution (easy)
published: 9
games: [climber, jumper, ninja]
mode: easy
augmentation: random_conv
splits: test_bg
methods: [ppo, rad, rand_fm, drac, inda, exda]
