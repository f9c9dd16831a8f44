"""What the off-policy loops expect of an environment."""

from typing import Any, NamedTuple

import numpy as np


class Step(NamedTuple):
    reward: float
    terminal: bool  # whether the value of what follows is zero
    over: bool  # whether the episode needs a reset


class StackedEnv:
    """Observations are the last few frames, side by side in the last axis, the oldest first."""

    stack: int
    actions: int  # how many there are, or the size of a continuous one
    frames: list[np.ndarray]

    @property
    def observation(self) -> np.ndarray:
        return np.concatenate(self.frames, -1)

    def _show(self, frame: np.ndarray, first: bool = False) -> None:
        self.frames = [frame] * self.stack if first else [*self.frames[1:], frame]

    def reset(self, seed: int) -> None:
        raise NotImplementedError

    def step(self, action: np.ndarray) -> Step:
        raise NotImplementedError

    def picture(self) -> np.ndarray:
        """The scene in colour, for people."""
        raise NotImplementedError

    def state(self) -> Any:
        """All but the frames, which the replay buffer has."""
        raise NotImplementedError

    def restore(self, state: Any) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass
