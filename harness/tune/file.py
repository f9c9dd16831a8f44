"""Reads a study file: a sweep, and the settings to search."""

import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from harness import games, shipped
from harness.errors import InputError
from harness.plan.runs import plan_runs
from harness.plan.stages import Run, digest
from harness.sweep import document, grid
from harness.sweep.catalog import Catalog
from harness.sweep.document import Node
from harness.sweep.file import KEYS, Sweep, build_sweep
from harness.sweep.grid import Value
from harness.sweep.settings import Splits
from harness.sweep.values import Count, Moment, Share, Whole, as_list, one_of, spell

MAX_TRIALS = 10_000
TUNING_SEEDS = (1000, 1001, 1002)
Params = dict[str, Any]


class Options(BaseModel):
    sampler: Annotated[str, one_of("tpe", "random", "grid")] = "tpe"
    trials: Annotated[Count, Field(le=MAX_TRIALS)] | None = None
    parallel: Count | None = None
    objective: Splits = ("test_lv",)
    prune: Annotated[list[Moment], BeforeValidator(as_list)] = []
    sampler_seed: Whole = 0


class Range(BaseModel):
    low: Any
    high: Any
    log: bool = False


@dataclass(frozen=True)
class Study:
    sweep: Sweep
    space: dict[str, list[Any] | Range]
    options: Options
    trials: int

    def grid_points(self) -> Iterable[Params]:
        return (
            dict(zip(self.space, point, strict=True)) for point in itertools.product(*self.space.values())
        )

    def runs(self, params: Params) -> list[Run]:
        axes = grid.read_overrides((f"{key}={value}" for key, value in params.items()), self.sweep.catalog)
        return plan_runs(
            replace(self.sweep, grids=[replace(one, axes=one.axes | axes) for one in self.sweep.grids])
        )

    def baseline(self) -> list[Run]:
        """PPO on the same Procgen games and seeds. Other benchmarks are scored as they are."""
        grids = []
        for one in self.sweep.grids:
            if played := [game for game in one.axes["game"] if game.value in games.PROCGEN]:
                axes = {key: values for key, values in one.axes.items() if not key.startswith("start.")}
                grids.append(replace(one, axes=axes | {"game": played, "method": [Value("ppo", one.where)]}))
        return plan_runs(replace(self.sweep, grids=grids)) if grids else []

    @property
    def corner(self) -> Params:
        return {key: axis.low if isinstance(axis, Range) else axis[0] for key, axis in self.space.items()}

    @property
    def identity(self) -> str:
        """Covers all that gives a trial's value its meaning, but not how many trials are wanted."""
        runs = sorted(run.name for run in (*self.runs(self.corner), *self.baseline()))
        options = self.options.model_dump(include={"sampler", "objective", "sampler_seed"})
        return digest(json.dumps([runs, repr(self.space), options, repr(self.options.prune)]), 12)


def _axis(key: str, node: Node, catalog: Catalog) -> list[Any] | Range:
    if not isinstance(node.value, dict):
        values = [given.value for given in grid.read_axis(key, node, catalog)]
        return [value if type(value) in (int, float) else spell(value) for value in values]
    span = node.validate(Range)
    with node.blame():
        low, high = catalog.parse(key, span.low), catalog.parse(key, span.high)
    if not {type(low), type(high)} <= {int, float} or low >= high or (span.log and low <= 0):
        raise node.error(f"{key}: a range needs two numbers, low below high, and both above 0 on a log scale")
    return Range(low=low, high=high, log=span.log)


def _with_tuning_defaults(sweep: Sweep, options: Options) -> Sweep:
    """Unless the file says otherwise, tuning sees no seed and no level that the final tables use."""
    grids = []
    for one in sweep.grids:
        one.size()  # refuses a grid without a game
        on_procgen = all(game.value in games.PROCGEN for game in one.axes["game"])
        objective = options.objective if on_procgen or "objective" in options.model_fields_set else ("train",)
        seeds = [Value(seed, one.where) for seed in TUNING_SEEDS]
        defaults = {"seed": seeds, "levels.first": [Value(games.LEVEL_BLOCK, one.where)]}
        forced = {"eval.splits": [Value(objective, one.where)], "eval.curves": [Value((), one.where)]}
        grids.append(replace(one, axes=defaults | one.axes | forced))
    return replace(sweep, grids=grids)


def is_study(source: str | Path) -> bool:
    return "search" in document.read(shipped.locate(source, "sweeps")).entries()


def load_study(source: str | Path, overrides: Iterable[str] = ()) -> Study:
    path, typed, overrides = shipped.locate(source, "sweeps"), tuple(overrides), []
    root = document.read(path)
    fields = root.fields((*KEYS, "search", *Options.model_fields))
    if not (search := fields.pop("search", None)) or not search.entries():
        raise InputError(f"{path}: a study needs 'search', with the settings to try")
    own = {key: fields.pop(key) for key in Options.model_fields if key in fields}
    for override in typed:
        key, _, value = override.partition("=")
        if key in Options.model_fields:
            own[key] = document.parse(value, f"override {override}", numbered=False)
        else:
            overrides.append(override)
    options = Node(own, root.where).validate(Options)
    shares = [rung.percent for rung in options.prune if isinstance(rung, Share) and 0 < rung.percent < 100]
    if len(shares) < len(options.prune) or shares != sorted(set(shares)):
        raise own["prune"].error("prune takes rising percentages of training, as in [20%, 50%]")

    sweep = _with_tuning_defaults(build_sweep(path, fields, overrides), options)
    nodes = grid.flatten(search, sweep.catalog)
    space = {key: _axis(key, node, sweep.catalog) for key, node in nodes.items()}
    trials = options.trials or 20
    if options.sampler == "grid":
        if ranges := [key for key, axis in space.items() if isinstance(axis, Range)]:
            raise nodes[ranges[0]].error("the grid sampler needs a list of values, not a range")
        points = math.prod(len(axis) for axis in space.values() if isinstance(axis, list))
        if (trials := min(options.trials or points, points)) > MAX_TRIALS:
            raise search.error(f"{points:,} points, above the limit of {MAX_TRIALS:,} trials")
    study = Study(replace(sweep, overrides=typed), space, options, trials)
    _refuse_idle_settings(study, nodes)
    return study


def _refuse_idle_settings(study: Study, nodes: dict[str, Node]) -> None:
    corner = study.corner
    names = {run.name for run in study.runs(corner)}
    for key, axis in study.space.items():
        if key in ("game", "seed"):
            raise nodes[key].error(f"{key} belongs in the grid: every trial runs on all of them")
        others = [axis.high] if isinstance(axis, Range) else axis[1:][-1:]
        if "method" not in study.space and any(
            {run.name for run in study.runs(corner | {key: v})} == names for v in others
        ):
            raise nodes[key].error(f"no method of this study uses {key}, so every value would score the same")
