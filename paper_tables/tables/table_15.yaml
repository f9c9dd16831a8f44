kind: scores
title: Scores on unseen backgrounds with color jitter (easy)
published: 15
games: [climber, jumper, ninja]
mode: easy
augmentation: color_jitter
splits: test_bg
methods: [ppo, rad, drac, inda, exda]
