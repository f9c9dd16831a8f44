kind: scores
title: DeepMind Control after 500k simulator steps
note: Published baselines are from Table 1 of the CURL paper, and DrQ's from Table 1 of the Simoun paper.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
where: steps=500k
methods:
  - drq
  - sac_state
  - published:drq
  - published:planet
  - published:sac_ae
  - published:slac
  - published:curl
  - published:sac_state
