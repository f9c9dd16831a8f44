"""Benchmarks with one environment per simulator, behind Gymnasium's vector interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from harness.benchmarks.base import require_whole
from harness.benchmarks.stacked import StackedEnv
from harness.errors import InputError


class _OneEnv(gymnasium.Env[np.ndarray, Any]):
    def __init__(self, open_env: Callable[[], StackedEnv], is_discrete: bool, seed: int) -> None:
        self._env = env = open_env()
        self.metadata, self.render_mode = {"render_modes": ["rgb_array"]}, "rgb_array"
        env.reset(0)
        shape, has_pixels = env.observation.shape, env.observation.dtype == np.uint8
        self.observation_space = (
            spaces.Box(0, 255, shape, np.uint8) if has_pixels else spaces.Box(-np.inf, np.inf, shape)
        )
        self.action_space = spaces.Discrete(env.actions) if is_discrete else spaces.Box(-1, 1, (env.actions,))
        super().reset(seed=seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.reset(int(self.np_random.integers(2**32)))
        return self._env.observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if isinstance(self.action_space, spaces.Discrete):
            is_valid = action in self.action_space
        else:
            is_valid = np.shape(action) == self.action_space.shape and not np.isnan(action).any()
        if not is_valid:
            raise InputError(f"expected an action in {self.action_space}, not {action}")
        # A lost life is terminal for an agent's targets, but the episode goes on.
        reward, terminal, over = self._env.step(np.atleast_1d(action))
        return self._env.observation, reward, over and terminal, over and not terminal, {}

    def render(self) -> Any:
        return self._env.picture()

    def close(self) -> None:
        self._env.close()


def vector_env(
    open_env: Callable[[], StackedEnv], is_discrete: bool, num_envs: int, seed: int
) -> SyncVectorEnv:
    require_whole(1, num_envs=num_envs)
    require_whole(0, seed=seed)
    makers = [partial(_OneEnv, open_env, is_discrete, int(seed) + number) for number in range(num_envs)]
    return SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)
