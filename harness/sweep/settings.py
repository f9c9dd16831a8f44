"""The settings that every run has. The others stand in their benchmark's, algorithm's or method's file."""

from typing import Annotated

from pydantic import BeforeValidator

from harness.benchmarks import GAMES, SPLITS
from harness.errors import choose
from harness.settings.fields import Role, Section
from harness.settings.values import Count, Moment, Names, Whole, percent, some_of

Splits = Annotated[tuple[str, ...], some_of(*SPLITS), Role.LIST]


class Top(Section, name=""):
    game: Annotated[
        str,
        BeforeValidator(lambda name: choose(name, GAMES, "game")),
        "The game or task. It also picks the benchmark.",
    ] = ""
    method: Annotated[str, Role.METHOD, "What is trained."] = "ppo"
    augmentation: Annotated[
        Names, Role.AUGMENTATIONS, "The augmentation that the method uses. a+b is two together."
    ] = ()
    seed: Annotated[Whole, "Decides every random draw of a run."] = 0
    steps: Annotated[
        Count,
        "The budget: Procgen steps, simulator steps on DeepMind Control, or agent steps of 4 frames on "
        "Atari.",
    ] = 25_000_000


class Eval(Section, name="eval"):
    episodes: Annotated[
        Count | None,
        "Episodes behind a final score. By default 1,000 on Procgen and 2,500 on its test_lv, 10 on "
        "DeepMind Control and 100 on Atari.",
    ] = None
    splits: Annotated[
        Splits,
        "The splits of the final scores. All leaves out distance and DeepMind Control's test splits.",
    ] = ("all",)
    curves: Annotated[Splits, "The splits on which to draw learning curves."] = ()
    curve_every: Annotated[
        Moment,
        Role.MOMENT,
        "The distance between a curve's points. A distillation is evaluated after every epoch.",
    ] = percent(4)
    curve_episodes: Annotated[
        Count | None,
        "Episodes behind a curve's point. By default 100 on Procgen and 10 elsewhere, and at most "
        "eval.episodes.",
    ] = None
