kind: bars
title: ExDA on SAC, with and without the clean term
note: >-
  Mean ± standard deviation over seeds, of 50 episodes in the training environment.
  SAC's settings and its budget's unit are inferred.
augmentation: random_conv
methods:
  SAC: rad augmentation=none
  ExDA: exda
  ExDA, no clean term: exda exda.clean_term=false
parts:
  - games: walker_walk
    label: Walker walk
  - games: finger_spin
    label: Finger spin
  - games: cartpole_swingup
    label: Cartpole swingup
