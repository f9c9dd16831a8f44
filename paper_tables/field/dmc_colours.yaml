kind: scores
title: DeepMind Control with unseen colours, after 500k simulator steps
note: >-
  Published scores are from Table 1 of the SVEA paper. Its "500k frames" is taken for simulator steps; its code's
  default would be up to eight times as many.
games: [ball_in_cup_catch, cartpole_swingup, finger_spin, walker_stand, walker_walk]
where: eval.episodes=30
splits: [train, color_easy, color_hard]
methods:
  - drq
  - svea
  - sada augmentation=geometric
  - exda augmentation=random_conv
  - published:svea
  - published:deep_drq
  - published:deep_rad
