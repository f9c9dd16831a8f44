kind: curves
title: Averaging the target over K views and the Q value over M
note: The tasks, budget and seeds are inferred.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
methods:
  K = 1, M = 1: drq drq.k=1 drq.m=1
  K = 2, M = 1: drq drq.m=1
  K = 2, M = 2: drq
