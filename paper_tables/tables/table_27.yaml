kind: scores
title: Scores on unseen levels with cutout color (easy)
published: 27
games: [climber, jumper, ninja]
mode: easy
augmentation: cutout_color
splits: test_lv
methods: [ppo, rad, drac, inda, exda]
