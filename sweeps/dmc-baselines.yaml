# The model-free baselines of DrQ on DeepMind Control. Steps are simulator steps.
grid:
  game: [ball_in_cup_catch, cartpole_swingup, cheetah_run, finger_spin, reacher_easy, walker_walk]
  method: [curl, sac_ae]
  steps: [100k, 500k]
set:
  seed: 0..9
report: [dmc_baselines]
