kind: curves
title: Training scores when random convolution starts at 20M steps
augmentation: random_conv
splits: train
methods:
  PPO: ppo
  InDA: inda start.steps=80%
  DrAC: drac start.steps=80%
  RAD: rad start.steps=80%
  Rand-FM: rand_fm start.steps=80%
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  - games: [climber, jumper, ninja]
    mode: easy
