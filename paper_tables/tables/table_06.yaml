kind: scores
title: ExDA from PPO at 20M and at 25M steps, on Heist
published: 6
games: heist
methods: [ppo, rad, drac, inda, exda, exda_25m]
parts:
  - augmentation: random_conv
    splits: [train, test_bg]
  - augmentation: crop
    splits: test_lv
