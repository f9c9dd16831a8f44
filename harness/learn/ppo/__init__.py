"""PPO, for benchmarks that step many environments at once."""
