"""A batch of Procgen environments in one of the paper's worlds."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
from gym3.libenv import CEnv

from harness.benchmarks.procgen import snapshot, worlds
from harness.benchmarks.procgen.scenery import Scenery, open_engine
from harness.benchmarks.procgen.worlds import World
from harness.errors import InputError

ACTIONS = 15
FRAME = (64, 64, 3)
_FORCE_RESET = np.array([-1], np.int32)
_MAX_STATE_BYTES = 2**20


def _open(
    world: World, levels: range, count: int, seed: int = 0, threads: int = 0, canvas: np.ndarray | None = None
) -> CEnv:
    options = {"env_name": world.game, "start_level": levels.start, "num_levels": len(levels)}
    options |= {"rand_seed": seed % 2**31, "num_threads": threads, "distribution_mode": int(world.is_hard)}
    return open_engine(Scenery.of(world), count, options, canvas)


def _get_state(engine: CEnv, index: int) -> bytes:
    buffer = np.empty(_MAX_STATE_BYTES, np.uint8)
    size = engine.call_c_func("get_state", int(index), engine._ffi.from_buffer(buffer), len(buffer))
    return buffer[:size].tobytes()


def _set_state(engine: CEnv, index: int, state: bytes) -> None:
    engine.call_c_func("set_state", int(index), state, len(state))


def _filters_levels(world: World) -> bool:
    """The paper fixes Dodgeball's exit wall. That is game logic, so only levels that have it are played."""
    return world.game == "dodgeball" and world.fixed_themes


def _kept_levels(world: World, levels: range) -> Iterator[int]:
    for level in levels:
        if snapshot.exit_is_at_bottom(_get_state(_open(world, range(level, level + 1), 1), 0)):
            yield level


@cache
def level_range(world: World) -> range:
    """The seeds from which a world draws its levels."""
    first, training = world.first_level, world.skip_levels or world.levels
    boundary = first + training
    if _filters_levels(world) and training < worlds.LEVEL_BLOCK - 1:
        boundary = next(islice(_kept_levels(world, range(first, worlds.LEVEL_LIMIT)), training - 1, None)) + 1
    return range(boundary, first + world.levels) if world.skip_levels else range(first, boundary)


class Procgen:
    """Environments that start their next episode in the step that ends one."""

    def __init__(
        self,
        world: World,
        count: int,
        seed: int,
        threads: int = 0,
        levels: range | None = None,
        canvas: np.ndarray | None = None,
    ) -> None:
        """`canvas` is the memory to draw the frames in."""
        self.world, self.count, self._threads, self._canvas = world, count, threads, canvas
        self._range = level_range(world) if levels is None else levels
        self._scenery = Scenery.of(world)
        self._spare = None
        if _filters_levels(world):
            if next(_kept_levels(world, self._range), None) is None:
                raise InputError(f"no Dodgeball level in {self._range} has the exit wall that easybg fixes")
            self._spare = _open(world, self._range, 1)
        self._engine = _open(world, self._range, count, seed, threads, canvas)
        self._engine.observe()  # waits for the first frames
        self._prepare_new_episodes(range(count))

    @property
    def frames(self) -> np.ndarray:
        """The engine's own buffer, which the next step overwrites."""
        return self._engine.observe()[1]["rgb"]

    @property
    def levels(self) -> np.ndarray:
        self._engine.observe()
        return self._engine._info["level_seed"].copy()  # `get_info` would build a dictionary for each

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rewards, and where an episode ended."""
        self._engine.act({"action": actions.astype(np.int32, copy=False)})
        rewards, _, ended = self._engine.observe()
        rewards, ended = rewards.copy(), ended.copy()
        self._prepare_new_episodes(np.flatnonzero(ended).tolist())
        return rewards, ended

    def _prepare_new_episodes(self, fresh: Sequence[int]) -> None:
        """Put new episodes on a level that the world allows, in front of that level's background."""
        choices = len(self.world.backgrounds)
        if choices < 2 and not self._spare:
            return
        for index in fresh:
            state = _get_state(self._engine, index)
            if self._spare and not snapshot.exit_is_at_bottom(state):
                state = self._next_kept_level(self._spare, state)
                _set_state(self._engine, index, state)
            if choices > 1:
                # The engine's own choice is uneven over a shorter list, and constant in Chaser and Coinrun.
                number = int(self.levels[index]) % choices
                _set_state(
                    self._engine, index, snapshot.with_background(state, *self._scenery.placement(number))
                )

    @staticmethod
    def _next_kept_level(spare: CEnv, state: bytes) -> bytes:
        _set_state(spare, 0, state)
        while not snapshot.exit_is_at_bottom(state):
            spare.act({"action": _FORCE_RESET})
            state = _get_state(spare, 0)
        return state

    def keep(self, indices: Sequence[int]) -> None:
        """Drop all the other environments."""
        states = [_get_state(self._engine, index) for index in indices]
        self.count = len(states)
        self._engine = _open(self.world, self._range, self.count, 0, self._threads, self._canvas)
        self.restore(states)

    def state(self) -> list[bytes]:
        return [_get_state(self._engine, index) for index in range(self.count)]

    def restore(self, states: list[bytes]) -> None:
        for index, state in enumerate(states):
            _set_state(self._engine, index, state)

    def close(self) -> None:
        self._engine.close()
