"""An Atari game under the Atari 100k protocol."""

from typing import Any

import numpy as np
from ale_py import ALEInterface, ALEState, LoggerMode, roms
from PIL import Image

from harness.benchmarks.stacked import StackedEnv, Step

FRAME_SKIP = 4
MAX_EPISODE_FRAMES = 108_000
SIDE = 84


class Atari(StackedEnv):
    """No sticky actions and no random starts. A lost life is terminal, but only game over resets."""

    stack = 4

    def __init__(self, game: str) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._ale = ale = ALEInterface()
        ale.setInt("random_seed", 0)
        ale.setFloat("repeat_action_probability", 0.0)
        ale.setInt("max_num_frames_per_episode", MAX_EPISODE_FRAMES)
        ale.loadROM(str(roms.get_rom_path(game)))
        self._buttons = ale.getMinimalActionSet()
        self.actions = len(self._buttons)
        self._show(self._frame(ale.getScreenGrayscale()), first=True)

    def _frame(self, screen: np.ndarray) -> np.ndarray:
        return np.array(Image.fromarray(screen).resize((SIDE, SIDE), Image.Resampling.BOX))[..., None]

    def reset(self, seed: int) -> None:
        self._ale.reset_game()
        self._show(self._frame(self._ale.getScreenGrayscale()), first=True)

    def step(self, action: np.ndarray) -> Step:
        ale, lives, reward, screens = self._ale, self._ale.lives(), 0.0, []
        for frame in range(FRAME_SKIP):
            reward += ale.act(self._buttons[int(action[0])])
            if frame >= FRAME_SKIP - 2 or ale.game_over():
                screens.append(ale.getScreenGrayscale())
            if ale.game_over():
                break
        self._show(self._frame(np.maximum(screens[0], screens[-1])))
        return Step(reward, ale.lives() < lives or ale.game_over(with_truncation=False), ale.game_over())

    def picture(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    def state(self) -> Any:
        return self._ale.cloneState(include_rng=True).serialize()

    def restore(self, state: Any) -> None:
        self._ale.restoreState(ALEState(state))
