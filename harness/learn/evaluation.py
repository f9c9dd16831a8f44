"""Scores saved weights. Each evaluator plays the same episodes' seeds at every mark."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness import games
from harness.envs.procgen import ACTIONS
from harness.envs.single import StackedEnv
from harness.learn import components, methods
from harness.learn.backend import Backend
from harness.learn.impala import Impala, kl_divergence
from harness.learn.player import Player, sample_actions
from harness.learn.rng import Rng, host_rng, stream
from harness.plan.stages import Stage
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


def summary(returns: list[float]) -> dict[str, float]:
    return {"score": float(np.mean(returns)), "std": float(np.std(returns)), "episodes": len(returns)}


class ProcgenEvaluator:
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.stage, self.backend = stage, backend
        self.net = Impala(backend, compiled=False)  # batches shrink, and each size would compile anew
        chosen = stage.source.spec.get("method")
        self.method = components.find(chosen, methods.BUILT_IN, store) if chosen else methods.Method
        self.changes = components.load_augmentations(stage.spec.get("distance", []), store)
        count = len(episode_quotas(stage.spec["episodes"]))
        self.keys, self.player = backend.pinned((count,), torch.int64), Player(self._policy, count, backend)

    def _policy(self, frames: Tensor) -> Tensor:
        keys = self.keys[: len(frames)].to(frames.device, non_blocking=True)
        return self.backend.infer(self._outputs, frames, keys)

    def _outputs(self, frames: Tensor, keys: Tensor) -> Tensor:
        """The log-probabilities, then the distance to the policy on augmented frames if that is wanted."""
        rng, seed, options = Rng(keys), self.stage.seed, self.stage.spec.get("policy", {})
        log_probs = self.method.test_policy(self.net, frames, rng, seed, **options)
        if not self.changes:
            return functional.pad(log_probs, (0, 1))
        changed = self.method.test_policy(
            self.net, components.compose(self.changes, frames, rng), rng, seed, **options
        )
        return torch.cat([log_probs, jensen_shannon(log_probs, changed)[:, None]], 1)

    def steps(self, episodes: int) -> Iterator[tuple[list[float], np.ndarray]]:
        """For each step: the returns of the episodes that it ends, and the policy distances."""
        left, seed, backend = episode_quotas(episodes), self.stage.seed, self.backend
        count, rng = len(left), host_rng(seed, "evaluate")
        envs = self.player.enter(games.world(**self.stage.spec["world"]), count, stream(seed, "test"))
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
            rewards, ended = envs.step(sample_actions(outputs[:, :ACTIONS], rng.random(count)[numbers]))
            running += rewards
            yield running[ended & (left > 0)].tolist(), outputs[left > 0, -1]
            running[ended] = 0
            left -= ended & (left > 0)

    def score(self) -> dict[str, float]:
        returns, total, frames = [], 0.0, 0
        with self.backend.urgently():
            for finished, distances in self.steps(self.stage.spec["episodes"]):
                returns += finished
                total, frames = total + float(distances.sum(dtype=np.float64)), frames + len(distances)
        result = {"score": total / frames, "episodes": len(returns)} if self.changes else summary(returns)
        return result | {"agent_steps": frames}

    def film(self) -> Iterator[np.ndarray]:
        return (self.player.envs.frames[0].copy() for finished, _ in self.steps(1) if not finished)

    def close(self) -> None:
        pass


class EpisodeEvaluator:
    """One episode after another, for SAC and DQN."""

    net: nn.Module
    env: StackedEnv

    def __init__(self, stage: Stage, backend: Backend) -> None:
        self.stage, self.backend = stage, backend
        self.policy = backend.graphed(torch.no_grad()(self.net))

    def act(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def rewards(self, episode: int) -> Iterator[float]:
        self.env.reset(stream(self.stage.seed, "test", episode))
        rng, over = host_rng(self.stage.seed, "evaluate", episode), False
        while not over:
            self.backend.check()
            reward, _, over = self.env.step(self.act(rng))
            yield reward

    def score(self) -> dict[str, float]:
        episodes = [list(self.rewards(episode)) for episode in range(self.stage.spec["episodes"])]
        return summary([sum(rewards) for rewards in episodes]) | {"agent_steps": sum(map(len, episodes))}

    def film(self) -> Iterator[Any]:
        return (self.env.picture() for _ in self.rewards(0))

    def close(self) -> None:
        self.env.close()
