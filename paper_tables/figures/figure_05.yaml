kind: curves
title: When InDA applies crop
note: InDA[S, T] distils from S to T million steps of a budget of 25 million.
games: [heist, chaser]
augmentation: crop
splits: [train, test_lv, distance]
methods:
  InDA[0, 0]: inda da.window=[0,0]
  InDA[0, 5]: inda da.window=[0,20%]
  InDA[20, 25]: inda da.window=[80%,100%]
  InDA[0, 25]: inda
