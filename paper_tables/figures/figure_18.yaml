kind: curves
title: Scores on unseen backgrounds by when InDA applies random convolution
note: InDA[S, T] distils from S to T million steps of a budget of 25 million.
augmentation: random_conv
splits: test_bg
methods:
  InDA[0, 0]: inda da.window=[0,0]
  InDA[0, 5]: inda da.window=[0,20%]
  InDA[20, 25]: inda da.window=[80%,100%]
  InDA[0, 25]: inda
parts:
  - games: [climber, coinrun, fruitbot, heist, jumper, maze, ninja]
  - games: [climber, jumper, ninja]
    mode: easy
