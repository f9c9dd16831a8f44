# ExDA on SAC. The teacher is inferred to be RAD's SAC with no augmentation, and the paper's 100,000 steps to
# be agent steps.
grid:
  - game: [walker_walk, finger_spin, cartpole_swingup]
    method: rad
    augmentation: none
  - game: [walker_walk, finger_spin, cartpole_swingup]
    method: exda
    augmentation: random_conv
    exda.clean_term: [true, false]
set:
  seed: 0..4
  steps: 800k  # simulator steps
  sac.action_repeat: 8
  eval.episodes: 50
report: [figure_24]
