"""Procgen's 16 games in their easy and hard distributions, and Ko and Ok's modes of them."""

from dataclasses import asdict
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from harness.benchmarks.base import Benchmark, Interface, WorldSpec
from harness.benchmarks.procgen import worlds
from harness.settings.fields import Role, Section
from harness.settings.values import Whole
from harness.stages.specs import Machine

if TYPE_CHECKING:
    from harness.plan.reader import Reader

Mode = Annotated[str, BeforeValidator(worlds.parse_mode)]
# The scores that count as 0 and 1 in easy mode, as in Procgen's code and rliable. Some papers use a minimum
# of 3 for Jumper and Leaper.
_RANGES: dict[str, tuple[float, float]] = {
    "bigfish": (1, 40), "bossfight": (0.5, 13), "caveflyer": (3.5, 12), "chaser": (0.5, 13),
    "climber": (2, 12.6), "coinrun": (5, 10), "dodgeball": (1.5, 19), "fruitbot": (-1.5, 32.4),
    "heist": (3.5, 10), "jumper": (1, 10), "leaper": (1.5, 10), "maze": (5, 10),
    "miner": (1.5, 13), "ninja": (3.5, 10), "plunder": (4.5, 30), "starpilot": (2.5, 64),
}  # fmt: skip
_HARD_RANGES: dict[str, tuple[float, float]] = {
    "bigfish": (0, 40), "bossfight": (0.5, 13), "caveflyer": (2, 13.4), "chaser": (0.5, 14.2),
    "climber": (1, 12.6), "coinrun": (5, 10), "dodgeball": (1.5, 19), "fruitbot": (-0.5, 27.2),
    "heist": (2, 10), "jumper": (1, 10), "leaper": (1.5, 10), "maze": (4, 10),
    "miner": (1.5, 20), "ninja": (2, 10), "plunder": (3, 30), "starpilot": (1.5, 35),
}  # fmt: skip


class TrainingMode(Section, name=""):
    mode: Annotated[
        Mode, "Procgen's backgrounds and difficulty in training: easybg, easybg-5 and so on, easy or hard."
    ] = "easybg"


class EvaluationMode(Section, name="eval"):
    mode: Annotated[Mode | None, Role.DESIGN, "Evaluate in another mode than that of training."] = None


class Levels(Section, name="levels"):
    first: Annotated[Whole, Field(le=worlds.LEVEL_BLOCK), "The seed of Procgen's first training level."] = 0
    count: Annotated[Whole, Field(le=100_000), "The number of training levels, or 0 for no limit."] = 200


class Procgen(Benchmark):
    name, games, interface = "procgen", worlds.PROCGEN, Interface.BATCHED
    sections, splits, has_modes = (TrainingMode, EvaluationMode, Levels), worlds.SPLITS, True
    tuning_defaults = MappingProxyType({"levels.first": worlds.LEVEL_BLOCK})
    frame, actions = (64, 64, 3), 15
    step_unit, shortest_published_steps = "environment steps", 20_000_000
    episodes, curve_episodes, episode_steps = 1000, 100, 300
    baseline, usual_scale, scale_name, digits = "ppo", "ppo", "min-max normalised", 2

    def score_range(self, game: str, mode: str = "") -> tuple[float, float]:
        return (_HARD_RANGES if mode == "hard" else _RANGES)[game]

    def step_seconds(self, machine: Machine) -> float:
        return machine.seconds(cpu=3e-5, gpu=4e-6)

    def open(self, game: str, **options: Any) -> Any:
        from harness.benchmarks.procgen.simulator import Procgen

        return Procgen(worlds.world(**asdict(options.pop("world"))), **options)

    def make_env(self, game: str, *arguments: Any, **options: Any) -> Any:
        from harness.benchmarks.procgen.vector import make_env

        return make_env(game, *arguments, **options)

    def splits_of(self, game: str, mode: str) -> tuple[str, ...]:
        return worlds.splits_of(game, mode)

    def final_episodes(self, split: str) -> int:
        return 2500 if split == "test_lv" else self.episodes

    def plan_world(self, s: "Reader", mode: str, split: str) -> WorldSpec:
        if split == "test_bg" and mode.endswith("-test"):
            split = "train"  # the Oracle trains on the test backgrounds
        values = s.game, mode, split, s.get("levels.first"), s.get("levels.count")
        worlds.world(*values)  # which refuses one that does not exist
        return WorldSpec(*values)


BENCHMARK = Procgen()
