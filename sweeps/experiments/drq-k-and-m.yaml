# How many views the target (K) and the Q value (M) average. The tasks, budget and seeds are inferred.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
  method: drq
  drq: {k: [1, 2], m: [1, 2]}
set:
  seed: 0..9
  eval.curves: [train]
exclude:
  - drq: {k: 1, m: 2}
report: [drq_k_and_m]
