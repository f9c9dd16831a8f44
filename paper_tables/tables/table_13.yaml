kind: scores
title: Scores on unseen levels with crop (easybg)
published: 13
games: [bigfish, chaser, dodgeball, heist, maze, plunder]
mode: easybg
augmentation: crop
splits: test_lv
methods: [ppo, rad, drac, inda, exda]
