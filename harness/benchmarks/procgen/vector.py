"""Procgen behind Gymnasium's vector interface."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from harness.benchmarks.base import require_whole
from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.simulator import ACTIONS, FRAME, Procgen
from harness.errors import InputError, choose


class ProcgenVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    def __init__(
        self, world: worlds.World, num_envs: int, seed: int, levels: range | None, threads: int
    ) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": ["rgb_array"]}
        self.num_envs, self.render_mode = num_envs, "rgb_array"
        self.single_observation_space = spaces.Box(0, 255, FRAME, np.uint8)
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._open = lambda seed: Procgen(world, num_envs, int(seed), threads, levels)
        self._envs, self._untouched = self._open(seed), True
        super().reset(seed=int(seed))

    def _info(self) -> dict[str, np.ndarray]:
        return {"level_seed": self._envs.levels, "_level_seed": np.ones(self.num_envs, bool)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or not self._untouched:  # the engine takes a seed only when it is built
            self._envs = self._open(self.np_random.integers(2**31) if seed is None else seed)
        self._untouched = False
        return self._envs.frames.copy(), self._info()

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or not np.isin(actions, range(ACTIONS)).all():
            raise InputError(f"expected {self.num_envs} actions from 0 to {ACTIONS - 1}, not {actions}")
        self._untouched = False
        rewards, ended = self._envs.step(actions)
        return self._envs.frames.copy(), rewards, ended, np.zeros_like(ended), self._info()

    def render(self) -> tuple[Any, ...]:
        return tuple(self._envs.frames.copy())

    def close_extras(self, **kwargs: Any) -> None:
        self._envs.close()


def make_env(
    game: str,
    mode: str = "easybg",
    split: str = "train",
    num_envs: int = 1,
    seed: int = 0,
    levels: range | None = None,
    threads: int = 0,
) -> ProcgenVectorEnv:
    """Procgen in one of the paper's modes. `levels` replaces the split's own level seeds.

    The step that ends an episode returns the first frame of the next. The engine neither draws a final
    frame nor tells time-outs from other endings, so there is no `final_obs` and `truncated` is always false.
    """
    game, split = choose(game, worlds.PROCGEN, "Procgen game"), choose(split, worlds.SPLITS, "split")
    # The engine ends the whole process on a bad option.
    require_whole(1, num_envs=num_envs)
    require_whole(0, seed=seed, threads=threads)
    if levels is not None and not (
        isinstance(levels, range)
        and levels.step == 1
        and 0 <= levels.start < levels.stop <= worlds.LEVEL_LIMIT
    ):
        raise InputError(f"levels must be a range of consecutive seeds, as in range(200), not {levels!r}")
    world = worlds.world(game, worlds.parse_mode(mode), split)
    return ProcgenVectorEnv(world, int(num_envs), seed, levels, int(threads))
