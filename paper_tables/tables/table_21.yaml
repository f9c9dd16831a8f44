kind: scores
title: Scores on unseen backgrounds with grayscale (easy)
published: 21
games: [climber, jumper, ninja]
mode: easy
augmentation: grayscale
splits: test_bg
methods: [ppo, rad, drac, inda, exda]
