# The first published cells to reproduce on a new machine: one seed each, at the papers' budgets and settings.
name: first-cells
grid:
  - {game: heist, method: [ppo, exda], augmentation: random_conv}
  - {game: chaser, method: [ppo, inda], augmentation: crop}
  - {game: cartpole_swingup, method: drq, steps: 100k}
