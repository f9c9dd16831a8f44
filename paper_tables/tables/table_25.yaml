kind: scores
title: Scores on unseen backgrounds with cutout color (easy)
published: 25
games: [climber, jumper, ninja]
mode: easy
augmentation: cutout_color
splits: test_bg
methods: [oracle, ppo, rad, drac, inda, exda]
