# Both augmentations at once, or a bandit's choice between them.
grid:
  game: [heist, chaser]
  method: [ppo, drac, ucb_drac, inda, exda, ucb_inda, ucb_exda]
  augmentation: random_color+crop
set:
  seed: 0..4
report: [table_02, figure_06]
