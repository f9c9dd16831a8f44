kind: epoch_curves
title: Training scores during ExDA, with a fresh student or a value term
augmentation: random_conv
splits: train
methods: [exda, exda_reinit, exda_value]
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  - games: [climber, jumper, ninja]
    mode: easy
