kind: curves
title: SAC with larger encoders and random shifts
note: The legend gives each encoder's parameters. The encoders, tasks, budget and seeds are inferred.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
where: drq.k=1 drq.m=1
methods:
  DQN, 0.25M: drq sac.encoder=dqn
  IMPALA, 0.29M: drq sac.encoder=impala
  Dreamer, 0.81M: drq sac.encoder=dreamer
  SAC-AE, 1.99M: drq sac.encoder=sac_ae
  D4PG, 2.45M: drq sac.encoder=d4pg
