"""Turns the rewards of a rollout into advantages."""

import numpy as np


class RewardNormaliser:
    """Divides rewards by the running standard deviation of the discounted return."""

    def __init__(self, count: int, gamma: float) -> None:
        self.gamma, self.returns = gamma, np.zeros(count)
        self.moments = [0.0, 1.0, 1e-4]  # mean, variance, count

    def __call__(self, rewards: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """For a whole rollout. Each step is scaled by all the returns up to its own."""
        returns = np.empty(rewards.shape)
        for step, goes_on in enumerate(~ended):
            returns[step] = self.gamma * self.returns + rewards[step]
            self.returns = returns[step] * goes_on
        mean, variance, count = self.moments
        gaps, counts = returns - mean, count + rewards.shape[1] * np.arange(1, len(rewards) + 1)
        shifts = gaps.sum(1).cumsum() / counts
        variances = (variance * count + (gaps**2).sum(1).cumsum()) / counts - shifts**2
        self.moments = [float(mean + shifts[-1]), float(variances[-1]), float(counts[-1])]
        return np.clip(rewards / np.sqrt(variances[:, None] + 1e-8), -10, 10)


def generalised_advantages(
    rewards: np.ndarray, values: np.ndarray, ended: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """`values` has one more row than the others, for the frames after the last step."""
    discounts = gamma * ~ended
    advantages = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += gae_lambda * discounts[step] * advantages[step + 1]
    return advantages
