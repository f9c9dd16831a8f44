include: sweep.yaml
per_game:
  chaser: {steps: 32}
  cartpole_swingup: {steps: 3000}
