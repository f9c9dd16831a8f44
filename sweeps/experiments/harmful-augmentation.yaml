# An augmentation that destroys the frame. That UCB-ExDA distils black is inferred.
grid:
  game: [heist, chaser]
  method: [ppo, drac, inda, exda, ucb_inda, ucb_exda]
  augmentation: black
set:
  seed: 0..4
  ucb.arms: random_color+crop+black
report: [table_03]
