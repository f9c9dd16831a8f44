# DrQ with other augmentations. Everything here is inferred.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
  method: drq
  augmentation: [none, shift, erase, flip, flip_vertical, tilt, intensity]
set:
  seed: 0..9
  drq: {k: 1, m: 1}
  eval.curves: [train]
report: [drq_augmentations]
