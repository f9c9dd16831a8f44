kind: mean_curves
title: Distilling crop after 20M steps of PPO
games: [bigfish, chaser, dodgeball, heist, maze, plunder]
augmentation: crop
splits: [train, test_lv]
methods:
  PPO: ppo
  InDA: inda start.steps=80%
  DrAC: drac start.steps=80%
  DrAC+PAGrad: drac_pagrad start.steps=80%
  ExDA: exda
  ExDrAC: exdrac
