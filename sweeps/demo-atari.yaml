# A miniature of DQN and DrQ on Atari, for two cores. Its scores reproduce nothing.
name: demo-atari
grid:
  game: breakout
  method: [dqn, drq]
set:
  steps: 400  # agent steps
  dqn: {warmup_agent_steps: 200, decay_agent_steps: 100, eval_epsilon: 0.5}
  eval: {episodes: 2}
