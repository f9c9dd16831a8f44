kind: bars
title: Progress in learning from pixels, in order of publication
note: >-
  The slide's own points are not available. These are means over six tasks; SLAC has scores for only four.
games: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
methods: [published:planet, published:sac_ae, published:curl, published:drq, drq]
parts:
  - label: 100k simulator steps
    where: steps=100k
  - label: 500k simulator steps
    where: steps=500k
