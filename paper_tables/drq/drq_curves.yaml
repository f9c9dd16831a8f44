kind: curves
title: DrQ on DeepMind Control
methods: [drq, sac_state]
parts:
  - games: [ball_in_cup_catch, cartpole_swingup, finger_spin, reacher_easy]
  - games: walker_walk
    where: steps=1M
  - games: cheetah_run
    where: steps=2M
