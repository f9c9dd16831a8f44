"""A policy in front of a batch of environments."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.benchmarks.base import Benchmark, WorldSpec
from harness.learn.runtime.backend import Backend


def sample_actions(log_probs: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    cumulative = np.exp(log_probs).cumsum(1)
    return (cumulative[:, :-1] < uniforms[:, None] * cumulative[:, -1:]).sum(1)


@dataclass
class Played:
    """Arrays of shape (steps, environments, ...)."""

    outputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray


class Player:
    """The policy maps frames to their log-probabilities, with one more number as a last column.

    The engine draws straight into pinned memory, so on a GPU one graph fetches the frames, runs the policy
    and hands back its outputs.
    """

    envs: Any

    def __init__(
        self,
        policy: Callable[[Tensor], Tensor],
        benchmark: Benchmark,
        count: int,
        backend: Backend,
        graph_key: Callable[[], Hashable] = tuple,
    ) -> None:
        self._policy, self._benchmark, self._backend = policy, benchmark, backend
        self._canvas = backend.pinned((count, *benchmark.frame), torch.uint8)
        self.seen = torch.empty_like(self._canvas, device=backend.device)  # at the last `look`
        self._outputs = backend.pinned((count, benchmark.actions + 1), torch.float32)
        self._answer = self._outputs.numpy()
        self._ask = backend.graphed(self._act, lambda: (self.envs.count, graph_key()))

    def enter(self, world: WorldSpec, count: int, seed: int) -> Any:
        options = {"count": count, "seed": seed, "threads": self._backend.engine_threads}
        self.envs = self._benchmark.open(world.game, world=world, canvas=self._canvas.numpy(), **options)
        return self.envs

    def _act(self) -> None:
        count = self.envs.count
        seen = self.seen[:count].copy_(self._canvas[:count], non_blocking=True)
        self._outputs[:count].copy_(self._policy(seen), non_blocking=True)

    def look(self, keep_in: Tensor | None = None) -> np.ndarray:
        """The policy's outputs on the present frames."""
        self._ask()
        if keep_in is not None:
            keep_in.copy_(self.seen[: self.envs.count])
        self._backend.wait()
        return self._answer[: self.envs.count].copy()

    def play(self, frames: Tensor, rng: np.random.Generator) -> Played:
        """Take one step for each row of `frames`, and fill that row with what the agent saw."""
        steps = []
        with self._backend.urgently():
            for row, uniforms in zip(frames, rng.random(frames.shape[:2]), strict=True):
                outputs = self.look(keep_in=row)
                actions = sample_actions(outputs[:, :-1], uniforms)
                steps.append((outputs, actions, *self.envs.step(actions)))
        return Played(*map(np.stack, zip(*steps, strict=True)))
