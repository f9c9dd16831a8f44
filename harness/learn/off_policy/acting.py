"""Runs an agent's network on one environment's observation, in training and in evaluation alike."""

import numpy as np
import torch
from torch import Tensor

from harness.benchmarks.stacked import StackedEnv
from harness.learn.method import BaseMethod
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import Rng


class Policy:
    def __init__(self, agent: BaseMethod, env: StackedEnv, backend: Backend) -> None:
        self._agent, self._env, self._backend = agent, env, backend
        self._keys = backend.scalar(0).view(1)
        self._run = backend.graphed(lambda obs: self.forward(obs, self._keys), agent.graph_key)

    @torch.no_grad()
    def forward(self, obs: Tensor, keys: Tensor) -> Tensor:
        return self._agent.net(self._agent.observe(obs, Rng(keys)))

    def outputs(self, key: int) -> np.ndarray:
        """`key` seeds the draws of `observe`."""
        self._keys.fill_(key)
        return self._run(self._backend.tensor(self._env.observation[None]))[0].cpu().numpy()
