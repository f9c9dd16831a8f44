kind: aggregates
title: Min-max normalised scores on unseen levels
games: [bigfish, bossfight, caveflyer, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, leaper, maze,
    miner, ninja, plunder, starpilot]
mode: easy
splits: test_lv
normalise: benchmark
augmentation: crop+grayscale+cutout+cutout_color+flip+rotate+random_conv+color_jitter
methods:
  - ppo
  - ucb_drac ucb_drac.identity_arm=false
  - ppg
