"""Reads a study file: a sweep, and the settings to search."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from harness import shipped
from harness.benchmarks import GAMES
from harness.errors import InputError
from harness.plan.runs import plan_runs
from harness.plan.variations import unused_settings
from harness.report.declaration import Part, read_part
from harness.settings.values import Count, Moment, Share, Whole, as_list, one_of, parse_count, spell
from harness.stages.runs import Run, digest
from harness.sweep import document, grid
from harness.sweep.catalog import Catalog
from harness.sweep.document import Node
from harness.sweep.file import KEYS, Sweep, build_sweep
from harness.sweep.grid import Axes, Value
from harness.sweep.settings import Splits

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
    step: Any = Field(default=None, repr=False)  # the repr is part of the identity of stored studies

    def values(self) -> Sequence[Any] | None:
        """All of them, if they are finite in number."""
        if isinstance(self.low, int):
            return range(self.low, self.high + 1, self.step or 1)
        return self.step and [
            self.snap(self.low + n * self.step) for n in range(round((self.high - self.low) / self.step) + 1)
        ]

    @staticmethod
    def snap(value: Any) -> Any:
        """Without the noise of adding up steps, as in 0.30000000000000004."""
        return float(f"{value:.12g}") if isinstance(value, float) else value


Space = dict[str, list[Any] | Range]


def _finite(space: Space) -> dict[str, Sequence[Any]]:
    return {
        key: values
        for key, axis in space.items()
        if (values := axis.values() if isinstance(axis, Range) else axis)
    }


def _count_points(space: Space) -> float:
    return math.prod(map(len, finite.values())) if len(finite := _finite(space)) == len(space) else math.inf


@dataclass(frozen=True)
class Study:
    sweep: Sweep
    space: Space
    options: Options
    trials: int
    comparison: Part  # its baseline and scale
    unused: tuple[str, ...] = ()  # settings that no run reads

    def grid_point(self, number: int) -> Params:
        """The points of a finite space, with the last setting changing fastest."""
        point = {}
        for key, values in reversed(_finite(self.space).items()):
            number, place = divmod(number, len(values))
            point[key] = values[place]
        return {key: point[key] for key in self.space}

    @property
    def points(self) -> float:
        return _count_points(self.space)

    def runs(self, params: Params) -> list[Run]:
        axes = grid.read_overrides((f"{key}={value}" for key, value in params.items()), self.sweep.catalog)
        return plan_runs(
            replace(self.sweep, grids=[replace(one, axes=one.axes | axes) for one in self.sweep.grids])
        )

    def scale(self, game: str) -> str:
        """ppo, benchmark or none. Raw scores of DeepMind Control would outweigh any other benchmark's."""
        played = {GAMES[given.value] for one in self.sweep.grids for given in one.axes["game"]}
        usual = "ppo" if self.comparison.baseline else GAMES[game].usual_scale
        return self.comparison.normalise or ("benchmark" if usual == "none" and len(played) > 1 else usual)

    def baseline(self) -> list[Run]:
        """The runs that divide the scores, on the same games and seeds: by default PPO's."""
        grids, named = [], self.comparison.baseline
        for one in self.sweep.grids:
            for game in (game for game in one.axes["game"] if self.scale(game.value) == "ppo"):
                axes = {key: values for key, values in one.axes.items() if not key.startswith("start.")}
                chosen = (
                    {"method": named.method, **named.where}
                    if named
                    else {"method": GAMES[game.value].baseline}
                )
                axes |= {key: [Value(value, one.where)] for key, value in chosen.items()}
                grids.append(replace(one, axes=axes | {"game": [game]}))
        return plan_runs(replace(self.sweep, grids=grids)) if grids else []

    @property
    def corner(self) -> Params:
        return {key: axis.low if isinstance(axis, Range) else axis[0] for key, axis in self.space.items()}

    @property
    def identity(self) -> str:
        """Covers all that gives a trial's value its meaning, but not how many trials are wanted."""
        runs = sorted(run.name for run in (*self.runs(self.corner), *self.baseline()))
        options = self.options.model_dump(include={"sampler", "objective", "sampler_seed"})
        steps = {key: axis.step for key, axis in self.space.items() if isinstance(axis, Range) and axis.step}
        options |= {
            name: value
            for name, value in (("steps", steps), ("normalise", self.comparison.normalise))
            if value
        }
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
    if span.step is None:
        return Range(low=low, high=high, log=span.log)
    try:
        step = parse_count(span.step) if isinstance(low, int) else float(span.step)
    except (TypeError, ValueError):
        step = 0
    if (
        span.log
        or not 0 < step <= high - low
        or (isinstance(low, float) and (high - low) / step > MAX_TRIALS)
    ):
        raise node.error(
            f"{key}: a step must be a number that cuts the range into 1 to {MAX_TRIALS:,} parts, on a "
            "linear scale"
        )
    return Range(low=low, high=Range.snap(low + math.floor((high - low) / step + 1e-9) * step), step=step)


def _with_tuning_defaults(sweep: Sweep, options: Options) -> Sweep:
    """Unless the file says otherwise, tuning sees no seed and no level that the final tables use."""
    grids = []
    for one in sweep.grids:
        one.size()  # refuses a grid without a game
        played = {GAMES[game.value] for game in one.axes["game"]}
        has_it = all(set(options.objective) <= set(benchmark.splits) for benchmark in played)
        objective = options.objective if has_it or "objective" in options.model_fields_set else ("train",)
        defaults: Axes = {"seed": [Value(seed, one.where) for seed in TUNING_SEEDS]}
        defaults |= {
            key: [Value(value, one.where)] for own in played for key, value in own.tuning_defaults.items()
        }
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
            own[key] = document.parse_argument(value, f"override {override}")
        else:
            overrides.append(override)
    options = Node(own, root.where).validate(Options)
    shares = [rung.percent for rung in options.prune if isinstance(rung, Share) and 0 < rung.percent < 100]
    if len(shares) < len(options.prune) or shares != sorted(set(shares)):
        raise own["prune"].error("prune takes rising percentages of training, as in [20%, 50%]")

    sweep = _with_tuning_defaults(written := build_sweep(path, fields, overrides), options)
    nodes = grid.flatten(search, sweep.catalog)
    space = {key: _axis(key, node, sweep.catalog) for key, node in nodes.items()}
    if options.sampler == "grid" and (ranges := [key for key in space if key not in _finite(space)]):
        raise nodes[ranges[0]].error("the grid sampler needs a list of values, or a range with a step")
    points = _count_points(space)
    if (trials := min(options.trials or (points if options.sampler == "grid" else 20), points)) > MAX_TRIALS:
        raise search.error(f"{points:,} points, above the limit of {MAX_TRIALS:,} trials")
    comparison = read_part(sweep.comparison, Part(), sweep.catalog)
    if comparison.baseline and comparison.baseline.is_cited:
        raise sweep.comparison["baseline"].error("a study's baseline must be a method that it can run")
    study = Study(sweep, space, options, int(trials), comparison)
    _refuse_idle_settings(study, nodes)
    unused = []
    if "method" not in space:  # or a setting may be meant for another trial's method
        unused = unused_settings(written, study.runs(study.corner) + study.baseline())
    return replace(
        study, sweep=replace(sweep, overrides=typed), unused=tuple(key for key in unused if key not in space)
    )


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
