grid:
  - {game: chaser, steps: 16, ppo: {num_envs: 2, rollout: 8, minibatches: 2}}
  - game: cartpole_swingup
    method: sac_state
    steps: 2000
    sac: {action_repeat: 100, hidden: 8, batch: 4, warmup_agent_steps: 5}
set: {eval.episodes: 2}
