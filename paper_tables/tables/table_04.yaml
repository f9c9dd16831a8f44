kind: scores
title: Training scores by ExDA's teacher and initialisation (easy, random convolution)
published: 4
games: [climber, jumper, ninja]
mode: easy
augmentation: random_conv
splits: train
methods: [ppo, inda, exda, exda_reinit, exda_inda, exda_inda_reinit]
