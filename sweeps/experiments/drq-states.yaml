# SAC from states and from pixels. The tasks, budget and seeds are inferred.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
  method: [sac_state, sac]
set:
  seed: 0..9
  eval.curves: [train]
report: [drq_states]
