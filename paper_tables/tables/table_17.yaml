kind: scores
title: Scores on unseen backgrounds with color jitter (easybg)
published: 17
games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
mode: easybg
augmentation: color_jitter
splits: test_bg
methods: [oracle, ppo, rad, drac, inda, exda]
