kind: curves
title: Training scores by when InDA applies color jitter
note: InDA[S, T] distils from S to T million steps of a budget of 25 million.
augmentation: color_jitter
splits: train
methods:
  InDA[0, 0]: inda da.window=[0,0]
  InDA[0, 5]: inda da.window=[0,20%]
  InDA[20, 25]: inda da.window=[80%,100%]
  InDA[0, 25]: inda
parts:
  - games: [climber, coinrun, heist, jumper, maze, ninja]
  - games: [climber, jumper, ninja]
    mode: easy
