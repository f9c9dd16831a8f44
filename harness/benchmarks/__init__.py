"""The benchmarks. Each folder here holds one: facts that need no simulator, and then the simulator."""

import pkgutil
from importlib import import_module
from typing import Any

from harness.benchmarks.base import Benchmark
from harness.errors import choose

_FOLDERS = (module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
BENCHMARKS: dict[str, Benchmark] = {name: import_module(f"{__name__}.{name}").BENCHMARK for name in _FOLDERS}
GAMES = {game: benchmark for benchmark in BENCHMARKS.values() for game in benchmark.games}
DISTANCE = "distance"  # a split that holds no return, but how far an augmentation moves the policy
SPLITS = (
    *dict.fromkeys(split for benchmark in BENCHMARKS.values() for split in benchmark.splits),
    *(split for benchmark in BENCHMARKS.values() for split in benchmark.optional_splits),
    DISTANCE,
)


def is_shortened(game: str, steps: int) -> bool:
    """Whether a budget is below the smallest at which the game's benchmark is published."""
    return steps < GAMES[game].shortest_published_steps


def make_env(game: str, *arguments: Any, **options: Any) -> Any:
    """A game as a Gymnasium vector environment. docs/environments.md has each benchmark's options."""
    game = choose(game, GAMES, "game")
    return GAMES[game].make_env(game, *arguments, **options)
