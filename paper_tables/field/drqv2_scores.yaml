kind: scores
title: DrQ-v2 on DeepMind Control
note: Published scores are read from the authors' released curves, three of which end just before 1M steps.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, hopper_hop, quadruped_walk, reacher_easy,
    walker_walk]
methods: [drqv2, "published:drqv2"]
parts:
  - {label: 100k steps, where: steps=100k}
  - {label: 500k steps, where: steps=500k}
  - {label: 1M steps, where: steps=1M}
