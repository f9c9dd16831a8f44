kind: scores
title: Training scores with grayscale (easy)
published: 20
games: [climber, jumper, ninja]
mode: easy
augmentation: grayscale
splits: train
methods: [ppo, rad, drac, inda, exda]
