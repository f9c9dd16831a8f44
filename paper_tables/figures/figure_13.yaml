kind: curves
title: Scores on unseen levels when crop starts at 20M steps
games: [bigfish, chaser, dodgeball, heist, maze, plunder]
augmentation: crop
splits: test_lv
methods:
  PPO: ppo
  InDA: inda start.steps=80%
  DrAC: drac start.steps=80%
