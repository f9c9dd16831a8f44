"""A task of DeepMind Control, from pixels or from states."""

from typing import Any

import numpy as np

from harness.benchmarks.dmc import rendering
from harness.benchmarks.dmc.splits import domain_of
from harness.benchmarks.stacked import StackedEnv, Step


class Dmc(StackedEnv):
    def __init__(self, game: str, repeat: int, side: int, cuda_index: int | None = None) -> None:
        """`side` is that of the rendered frames, or 0 for states."""
        renderer = rendering.prepare(cuda_index, needed=side > 0)
        self.renderer = renderer if side else None
        from dm_control import suite

        domain = domain_of(game)
        self._env = suite.load(domain, game.removeprefix(f"{domain}_"))
        self._repeat, self._side, self._camera = repeat, side, 2 if domain == "quadruped" else 0
        self._bounds = self._env.action_spec()
        self.stack, self.actions = 3 if side else 1, self._bounds.shape[0]

    def _render(self, side: int) -> np.ndarray:
        return self._env.physics.render(side, side, self._camera).copy()

    def _frame(self, moment: Any) -> np.ndarray:
        if self._side:
            return self._render(self._side)
        return np.concatenate([np.ravel(part) for part in moment.observation.values()], dtype=np.float32)

    def _begin(self, seed: int) -> Any:
        self._seed = seed
        self._history: list[list[float]] = []
        self._env.task.random.seed(seed % 2**32)
        return self._env.reset()

    def _simulate(self, action: np.ndarray) -> tuple[Any, float]:
        self._history.append(action.tolist())
        low, high = self._bounds.minimum, self._bounds.maximum
        control, reward = low + (action.astype(np.float64) + 1) / 2 * (high - low), 0.0
        for _ in range(self._repeat):
            moment = self._env.step(control)
            reward += float(moment.reward)
            if moment.last():
                break
        return moment, reward

    def reset(self, seed: int) -> None:
        self._show(self._frame(self._begin(seed)), first=True)

    def step(self, action: np.ndarray) -> Step:
        moment, reward = self._simulate(action)
        self._show(self._frame(moment))
        return Step(reward, bool(moment.discount == 0), moment.last())  # a time limit keeps the discount at 1

    def picture(self) -> np.ndarray:
        return self._render(256)

    def state(self) -> Any:
        return self._seed, self._history

    def restore(self, state: Any) -> None:
        """Replays the episode, which also restores what tasks keep outside the physics state."""
        seed, history = state
        self._begin(seed)
        for action in history:
            self._simulate(np.array(action))

    def close(self) -> None:
        self._env.physics.free()
