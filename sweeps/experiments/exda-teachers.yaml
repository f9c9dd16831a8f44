# ExDA from PPO and from InDA, with and without a fresh student.
grid:
  game: [climber, jumper, ninja]
  mode: easy
  method: [ppo, inda, exda, exda_reinit, exda_inda, exda_inda_reinit]
  augmentation: random_conv
set:
  seed: 0..4
report: [table_04, table_05]
