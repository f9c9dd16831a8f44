kind: scores
title: Scores on unseen backgrounds with grayscale (easybg)
published: 19
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: grayscale
splits: test_bg
methods: [oracle, ppo, rad, drac, inda, exda]
