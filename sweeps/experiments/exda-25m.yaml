# ExDA from PPO at 20M and at 25M steps. The two augmentations are inferred from the printed cells.
grid:
  game: heist
  method: [ppo, rad, drac, inda, exda, exda_25m]
  augmentation: [random_conv, crop]
set:
  seed: 0..4
report: [table_06]
