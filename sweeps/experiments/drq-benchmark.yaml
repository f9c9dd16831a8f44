# DrQ on DeepMind Control. Steps are simulator steps; the seeds and horizons follow the authors' released
# curves.
grid:
  - game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
    method: [drq, sac_state]
    steps: [100k, 500k]
  - game: walker_walk
    method: [drq, sac_state]
    steps: 1M
  - game: cheetah_run
    method: [drq, sac_state]
    steps: 2M
set:
  seed: 0..9
  eval.curves: [train]
  eval.curve_every: 20k
report: [drq_scores_100k, drq_scores_500k, drq_curves, drq_progress]
