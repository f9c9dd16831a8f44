# Five encoders, with and without shift. The encoders, tasks, budget and seeds are inferred.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
  method: [sac, drq]
  sac.encoder: [dqn, impala, dreamer, sac_ae, d4pg]
set:
  seed: 0..9
  drq: {k: 1, m: 1}
  eval.curves: [train]
report: [drq_encoders, drq_encoders_shift]
