kind: scores
title: Training scores with a harmful augmentation, black
published: 3
games: [heist, chaser]
augmentation: black
splits: train
methods:
  PPO: ppo
  DrAC: drac
  InDA: inda
  ExDA: exda
  UCB-InDA: ucb_inda ucb.arms=random_color+crop+black
  UCB-ExDA: ucb_exda ucb.arms=random_color+crop+black
