kind: curves
title: Training on B backgrounds, with random convolution
games: heist
augmentation: random_conv
splits: train
parts:
  - mode: easybg
    methods:
      PPO: ppo
      InDA: inda
      ExDA, trained on one: exda
  - mode: easybg-5
    methods: [ppo, inda]
  - mode: easybg-15
    methods:
      PPO: ppo
      InDA: inda
      ExDA, trained on one: exda mode=easybg eval.mode=easybg-15
