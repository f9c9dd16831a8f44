"""Writes the frames of the report's two galleries to standard output, as a NumPy archive."""

import io
import sys
from typing import Any

import numpy as np
import torch

from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.simulator import Procgen, level_range
from harness.learn.augment.applying import augmentation
from harness.learn.runtime.rng import Rng

_LEVEL = 17
_RUN_AND_JUMP = np.array([8])


def _frame(game: str, split: str) -> np.ndarray:
    world = worlds.world(game, "easybg", split)
    envs = Procgen(world, 1, 0, levels=level_range(world)[_LEVEL : _LEVEL + 1])
    for _ in range(18 if game == "coinrun" else 0):  # away from the wall at which it starts
        envs.step(_RUN_AND_JUMP)
    return envs.frames.copy()


def main() -> None:
    frames: dict[str, Any] = {
        f"split {game.capitalize()}, {split.replace('_', '-')}": _frame(game, split)[0]
        for game in ("coinrun", "heist")
        for split in worlds.SPLITS
    }
    original = torch.from_numpy(_frame("coinrun", "train"))
    frames["augmentation original"] = original[0].numpy()
    for name in ("random_conv", "crop", "color_jitter", "grayscale", "cutout_color"):
        frames[f"augmentation {name.replace('_', ' ')}"] = augmentation(name)(original, Rng.seeded(1, 1))[
            0
        ].numpy()
    archive = io.BytesIO()
    np.savez(archive, **frames)
    sys.stdout.buffer.write(archive.getvalue())
