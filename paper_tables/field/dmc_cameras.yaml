kind: scores
title: DeepMind Control with a turned camera, after 500k simulator steps
games: [ball_in_cup_catch, cartpole_swingup, finger_spin, walker_stand, walker_walk]
where: eval.episodes=30
splits: [rotate_easy, rotate_hard, shift_easy, shift_hard]
methods:
  - drq
  - svea
  - sada augmentation=geometric
  - exda augmentation=random_conv
