"""Scores an agent of SAC or DQN, one episode after another."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from harness.benchmarks.stacked import StackedEnv
from harness.learn.agent import build_agent
from harness.learn.method import Spaces
from harness.learn.off_policy.acting import Policy
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import host_rng, random_key
from harness.learn.runtime.scores import summary
from harness.stages.runs import Stage
from harness.store import Store


class EpisodeEvaluator:
    def __init__(self, stage: Stage, store: Store, backend: Backend, env: StackedEnv) -> None:
        self.stage, self.backend, self.env = stage, backend, env
        self.spec: Any = stage.spec
        self.spaces = Spaces(env.observation.shape, env.actions)
        self.agent = build_agent(stage, store, backend, self.spaces)
        self._policy = Policy(self.agent, env, backend)

    def act(self, outputs: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """`outputs` runs the network on the present observation."""
        raise NotImplementedError

    def choose_actions(self, frames: Tensor, keys: Tensor, rng: np.random.Generator) -> np.ndarray:
        outputs = self._policy.forward(frames, keys).cpu().numpy()
        actions = np.stack([self.act(row.copy, rng) for row in outputs])
        return actions if actions.dtype.kind == "f" else actions[:, 0]

    def rewards(self, episode: int) -> Iterator[float]:
        self.env.reset(key := random_key(self.stage.seed, "test", episode))
        rng, over = host_rng(self.stage.seed, "evaluate", episode), False
        while not over:
            self.backend.check()
            reward, _, over = self.env.step(self.act(partial(self._policy.outputs, key := key + 1), rng))
            yield reward

    def score(self) -> dict[str, float]:
        episodes = [list(self.rewards(episode)) for episode in range(self.spec.episodes)]
        return summary([sum(rewards) for rewards in episodes]) | {"agent_steps": sum(map(len, episodes))}

    def film(self) -> Iterator[Any]:
        return (self.env.picture() for _ in self.rewards(0))

    def close(self) -> None:
        self.env.close()
