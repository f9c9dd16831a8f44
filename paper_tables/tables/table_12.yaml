kind: scores
title: Training scores with crop (easybg)
published: 12
games: [bigfish, chaser, dodgeball, heist, maze, plunder]
mode: easybg
augmentation: crop
splits: train
methods: [ppo, rad, drac, inda, exda]
