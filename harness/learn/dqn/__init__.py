"""DQN, for benchmarks with one environment and discrete actions."""
