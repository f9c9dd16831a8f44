kind: scores
title: Scores on unseen backgrounds with cutout color (easybg)
published: 24
games: [bigfish, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, maze, ninja, plunder]
mode: easybg
augmentation: cutout_color
splits: test_bg
methods: [oracle, ppo, rad, drac, inda, exda]
