kind: curves
title: UCB-InDA with five augmentations, on Heist
games: heist
augmentation: random_conv
parts:
  - kind: arms
    methods:
      UCB-InDA: ucb_inda ucb.arms=crop+random_conv+grayscale+color_jitter+cutout_color
      UCB-InDA, no identity: ucb_inda ucb.arms=crop+random_conv+grayscale+color_jitter+cutout_color ucb.identity_arm=false
  - splits: [train, test_bg]
    methods:
      PPO: ppo
      InDA: inda
      ExDA: exda
      UCB-InDA: ucb_inda ucb.arms=crop+random_conv+grayscale+color_jitter+cutout_color
      UCB-InDA, no identity: ucb_inda ucb.arms=crop+random_conv+grayscale+color_jitter+cutout_color ucb.identity_arm=false
      UCB-ExDA: ucb_exda ucb.arms=crop+random_conv+grayscale+color_jitter+cutout_color
