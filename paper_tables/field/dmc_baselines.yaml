kind: scores
title: CURL and SAC-AE on DeepMind Control
note: Published scores are from Table 1 of the CURL paper. CURL has the batches of 128 of its authors' script.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
methods: [curl, sac_ae, "published:curl", "published:sac_ae"]
parts:
  - {label: 100k steps, where: steps=100k}
  - {label: 500k steps, where: steps=500k}
