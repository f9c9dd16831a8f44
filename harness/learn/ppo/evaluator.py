"""Scores an agent of PPO. It plays the same episodes' seeds at every position."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harness.benchmarks import GAMES
from harness.learn.agent import build_agent
from harness.learn.augment.applying import load_augmentations
from harness.learn.method import Spaces
from harness.learn.ppo.method import Method, kl_divergence
from harness.learn.ppo.player import Player, sample_actions
from harness.learn.ppo.spec import PpoEvalSpec
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import Rng, compose, host_rng, random_key
from harness.learn.runtime.scores import summary
from harness.stages.runs import Stage
from harness.store import Store


def episode_quotas(episodes: int) -> np.ndarray:
    """How many episodes each environment plays: 200 × 5 for 1,000, and 500 × 5 for 2,500.

    Only an environment's first episodes count. Taking the first to finish anywhere would favour short ones.
    """
    count = min(max(min(episodes, 200), math.ceil(episodes / 5)), 500)
    return episodes // count + (np.arange(count) < episodes % count)


def jensen_shannon(log_p: Tensor, log_q: Tensor) -> Tensor:
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (kl_divergence(log_p, log_mean) + kl_divergence(log_q, log_mean)) / 2


class PpoEvaluator:
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.stage, self.backend, self.spec = stage, backend, cast(PpoEvalSpec, stage.spec)
        benchmark, count = GAMES[self.spec.world.game], len(episode_quotas(self.spec.episodes))
        self.spaces = Spaces(benchmark.frame, benchmark.actions)
        self.agent: Method = build_agent(stage, store, backend, self.spaces)
        self.changes = load_augmentations(self.spec.distance, store)
        self.keys = backend.pinned((count,), torch.int64)
        self.player = Player(self._policy, benchmark, count, backend, self.agent.graph_key)

    def _policy(self, frames: Tensor) -> Tensor:
        keys = self.keys[: len(frames)].to(frames.device, non_blocking=True)
        return self.backend.infer(self._outputs, frames, keys)

    def _outputs(self, frames: Tensor, keys: Tensor) -> Tensor:
        """The log-probabilities, then the distance to the policy on augmented frames if that is wanted."""
        rng, options = Rng(keys), self.spec.policy or {}
        log_probs = self.agent.evaluate(frames, rng, **options).log_probs
        if not self.changes:
            return functional.pad(log_probs, (0, 1))
        changed = self.agent.evaluate(compose(self.changes, frames, rng), rng, **options).log_probs
        return torch.cat([log_probs, jensen_shannon(log_probs, changed)[:, None]], 1)

    def choose_actions(self, frames: Tensor, keys: Tensor, rng: np.random.Generator) -> np.ndarray:
        return sample_actions(self._outputs(frames, keys)[:, :-1].cpu().numpy(), rng.random(len(frames)))

    def steps(self, episodes: int) -> Iterator[tuple[list[float], np.ndarray]]:
        """For each step: the returns of the episodes that it ends, and the policy distances."""
        left, seed, backend = episode_quotas(episodes), self.stage.seed, self.backend
        count, rng = len(left), host_rng(seed, "evaluate")
        envs = self.player.enter(self.spec.world, count, random_key(seed, "test"))
        numbers, running, keys = np.arange(count), np.zeros(count), self.keys.numpy()
        while left.any():
            # Environments that are done get dropped. On a GPU each batch size needs its own graph.
            busy = int(np.count_nonzero(left))
            if (size := 1 << (busy - 1).bit_length() if backend.on_gpu else busy) <= 0.9 * len(left):
                kept = np.sort(np.argsort(left == 0, kind="stable")[:size])
                envs.keep(kept.tolist())
                numbers, running, left = numbers[kept], running[kept], left[kept]
            keys[: len(numbers)] = rng.integers(2**62) + numbers
            outputs = self.player.look()
            rewards, ended = envs.step(sample_actions(outputs[:, :-1], rng.random(count)[numbers]))
            running += rewards
            yield running[ended & (left > 0)].tolist(), outputs[left > 0, -1]
            running[ended] = 0
            left -= ended & (left > 0)

    def score(self) -> dict[str, float]:
        returns, total, frames = [], 0.0, 0
        with self.backend.urgently():
            for finished, distances in self.steps(self.spec.episodes):
                returns += finished
                total, frames = total + float(distances.sum(dtype=np.float64)), frames + len(distances)
        result = {"score": total / frames, "episodes": len(returns)} if self.changes else summary(returns)
        return result | {"agent_steps": frames}

    def film(self) -> Iterator[np.ndarray]:
        return (self.player.seen[0].cpu().numpy().copy() for _ in self.steps(1))

    def close(self) -> None:
        pass
