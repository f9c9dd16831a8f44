# Generalisation on DeepMind Control, as far as it needs none of your files. docs/environments.md shows how to
# add videos and overlays.
grid:
  - game: &tasks [ball_in_cup_catch, cartpole_swingup, finger_spin, walker_stand, walker_walk]
    method: [drq, svea]
  - game: *tasks
    method: sada
    augmentation: geometric
  - game: *tasks
    method: exda
    augmentation: random_conv
set:
  seed: 0..4
  eval.episodes: 30
  eval.splits: [train, color_easy, color_hard, rotate_easy, rotate_hard, shift_easy, shift_hard]
report: [dmc_colours, dmc_cameras]
