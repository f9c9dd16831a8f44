kind: scores
title: Procgen after 25M steps on 200 easy levels
note: >-
  Published test scores are rliable's, and PPO's training scores OpenAI's. That rliable's are test scores at 25M
  steps is inferred. UCB-DrAC has this harness's weight of exploration and augmentations.
games: [bigfish, bossfight, caveflyer, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, leaper, maze,
    miner, ninja, plunder, starpilot]
mode: easy
splits: [train, test_lv]
methods:
  - ppo
  - ucb_drac ucb_drac.identity_arm=false
  - ppg
  - published:ppo
  - published:ucb_drac
  - published:ppg
augmentation: crop+grayscale+cutout+cutout_color+flip+rotate+random_conv+color_jitter
