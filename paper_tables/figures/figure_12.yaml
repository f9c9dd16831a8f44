kind: curves
title: Training scores when crop starts at 20M steps
games: [bigfish, chaser, dodgeball, heist, maze, plunder]
augmentation: crop
splits: train
methods:
  PPO: ppo
  InDA: inda start.steps=80%
  DrAC: drac start.steps=80%
