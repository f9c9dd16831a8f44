# Procgen's usual test of generalisation: 200 levels of the stock easy games, and 25M steps.
grid:
  - game: &games [bigfish, bossfight, caveflyer, chaser, climber, coinrun, dodgeball, fruitbot, heist, jumper, leaper, maze,
    miner, ninja, plunder, starpilot]
    method: [ppo, ppg]
  - game: *games
    method: ucb_drac
    augmentation: crop+grayscale+cutout+cutout_color+flip+rotate+random_conv+color_jitter
    ucb_drac.identity_arm: false
set:
  mode: easy
  seed: 0..9
  eval.splits: [train, test_lv]
report: [procgen_standard, procgen_standard_aggregates]
