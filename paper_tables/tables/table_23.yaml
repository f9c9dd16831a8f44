kind: scores
title: Training scores with cutout color (easy)
published: 23
games: [climber, jumper, ninja]
mode: easy
augmentation: cutout_color
splits: train
methods: [oracle, ppo, rad, drac, inda, exda]
