kind: curves
title: SAC from states and from pixels
note: The tasks, budget and seeds are inferred.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
methods: [sac_state, sac]
