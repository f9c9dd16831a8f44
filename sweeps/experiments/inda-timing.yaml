# InDA[S, T]: distillation from S to T million steps alone.
grid:
  game: [heist, chaser]
  method: inda
  augmentation: crop
  da.window: [[0, 0], [0, 20%], [80%, 100%], [0, 100%]]
set:
  seed: 0..4
  eval.curves: [train, test_lv, distance]
report: [figure_05]
