kind: curves
title: SAC with larger encoders
note: The legend gives each encoder's parameters. The encoders, tasks, budget and seeds are inferred.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
methods:
  DQN, 0.25M: sac sac.encoder=dqn
  IMPALA, 0.29M: sac sac.encoder=impala
  Dreamer, 0.81M: sac sac.encoder=dreamer
  SAC-AE, 1.99M: sac sac.encoder=sac_ae
  D4PG, 2.45M: sac sac.encoder=d4pg
