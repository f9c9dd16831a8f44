kind: scores
title: Training scores with color jitter (easy)
published: 14
games: [climber, jumper, ninja]
mode: easy
augmentation: color_jitter
splits: train
methods: [ppo, rad, drac, inda, exda]
