"""Playing Procgen with a policy, and turning what happened into advantages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from harness.envs.procgen import Procgen
from harness.learn.backend import Backend


def sample_actions(log_probs: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    cumulative = np.exp(log_probs).cumsum(1)
    return (cumulative[:, :-1] < uniforms[:, None] * cumulative[:, -1:]).sum(1)


@dataclass
class Played:
    """Arrays of shape (steps, environments, ...)."""

    outputs: np.ndarray  # the policy's log-probabilities, then its value
    actions: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray


def play(
    envs: Procgen,
    policy: Callable[[Tensor], Tensor],
    frames: Tensor,
    rng: np.random.Generator,
    backend: Backend,
) -> Played:
    """Take one step for each row of `frames`, and fill that row with what the agent saw."""
    steps = []
    with backend.urgently():
        for row, uniforms in zip(frames, rng.random(frames.shape[:2]), strict=True):
            seen = backend.tensor(envs.frames)
            row.copy_(seen)
            outputs = policy(seen).cpu().numpy()
            actions = sample_actions(outputs[:, :-1], uniforms)
            steps.append((outputs, actions, *envs.step(actions)))
    return Played(*map(np.stack, zip(*steps, strict=True)))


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
