"""What SAC and DQN share."""
