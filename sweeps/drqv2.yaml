# DrQ-v2 on eight tasks whose curves its authors released. Steps are simulator steps.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, hopper_hop, quadruped_walk, reacher_easy,
    walker_walk]
  method: drqv2
  steps: [100k, 500k, 1M]
set:
  seed: 0..9
report: [drqv2_scores]
