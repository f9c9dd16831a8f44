"""Turns a sweep into runs, each a chain of stages. Equal beginnings get equal names, and so are shared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.errors import InputError
from harness.plan import off_policy, procgen
from harness.plan.reader import Reader
from harness.plan.stages import DISTILLING, Leg, Measurement, Recipe, Run, Stage, digest
from harness.sweep.file import Sweep
from harness.sweep.values import in_steps, spell

MAX_CURVE_POINTS, MAX_EVALUATIONS = 1000, 3_000_000  # of one curve, and of a whole sweep
_LEGS: dict[tuple[str, str], Callable[[Reader], list[Leg]]] = {
    ("procgen", "ppo"): procgen.ppo_legs,
    ("procgen", "exda"): procgen.exda_legs,
    ("dmc", "sac"): off_policy.sac_legs,
    ("dmc", "exda"): off_policy.exda_legs,
    ("atari", "dqn"): off_policy.dqn_legs,
}
_CURVE_EPISODES = {"procgen": 100, "dmc": 10, "atari": 10}


@dataclass(frozen=True)
class _Probe:
    split: str
    leg: int
    recipe: Recipe
    marks: tuple[int, ...]


class _Blueprint:
    """A run without its seed."""

    def __init__(self, s: Reader) -> None:
        self.legs = legs = _LEGS[s.benchmark, s.entry(s.method).loop](s)
        rules = procgen if s.benchmark == "procgen" else off_policy

        def splits(key: str) -> tuple[str, ...]:
            return rules.splits(s, legs) if s.peek(key) == ("all",) else s.peek(key)

        if not splits("eval.splits"):
            raise s.error("eval.splits", "eval.splits must name at least one split")
        episodes, last = s.get("eval.episodes"), legs[-1]
        self.finals = [
            _Probe(split, len(legs) - 1, rules.evaluation(s, legs, last, split, episodes), (last.end,))
            for split in splits("eval.splits")
        ]
        # Curves are drawn from a run; they do not make it another run.
        self.settings, self.curves = s.label(), []
        if curve_splits := splits("eval.curves"):
            episodes = s.get("eval.curve_episodes") or min(_CURVE_EPISODES[s.benchmark], episodes or 100)
            self.curves = [
                _Probe(split, index, rules.evaluation(s, legs, legs[index], split, episodes), marks)
                for index, marks in _curve_marks(s, legs)
                for split in curve_splits
            ]
        # The paper forks at a fifth and at four fifths of the budget, and ExDA wherever the sweep says.
        forks = (s.steps // 5, s.steps * 4 // 5, in_steps(s.peek("exda.teacher_steps"), s.steps))
        self.spare_states = tuple(
            last.round_up(fork)
            for fork in forks
            if last.recipe.kind == "ppo" and last.begin < fork < last.end
        )
        self.evaluations = sum(len(probe.marks) for probe in (*self.finals, *self.curves))
        self.used = s.read | {key: s.peek(key) for key in ("eval.splits", "eval.curves")}
        self.game, self.method, self.mode = s.game, s.method, s.read.get("mode", "default")
        self.augmentation = spell(
            s.peek("augmentation") if s.read.keys() & {"augmentation", "ucb.arms"} else ()
        )

    def run(self, seed: int, known: dict[str, Stage]) -> Run:
        def intern(recipe: Recipe, parent: Stage | None, fork: int = 0) -> Stage:
            stage = Stage.of(recipe, seed, parent, fork)
            return known.setdefault(stage.name, stage)

        stages = [intern(self.legs[0].recipe, None)]
        for before, leg in zip(self.legs, self.legs[1:], strict=False):
            stages.append(intern(leg.recipe, stages[-1], before.end))
        finals, curves = (
            [
                Measurement(probe.split, intern(probe.recipe, stages[probe.leg]), probe.marks)
                for probe in probes
            ]
            for probes in (self.finals, self.curves)
        )
        identity = digest(f"{self.legs[-1].end} {[final.stage.name for final in finals]}", 8)
        augmentation = [self.augmentation] if self.augmentation != "none" else []
        name = "-".join([self.game, self.method, *augmentation, f"s{seed}", identity])
        labels = (self.game, self.mode, self.method, self.augmentation, seed, self.settings)
        return Run(
            name,
            *labels,
            tuple(self.legs),
            tuple(stages),
            self.spare_states,
            tuple(finals),
            curves,
            self.used,
        )


def _curve_marks(s: Reader, legs: list[Leg]) -> Iterator[tuple[int, tuple[int, ...]]]:
    every = s.get("eval.curve_every")
    for index, leg in enumerate(legs):
        spacing = leg.stride if leg.recipe.kind in DISTILLING else max(every, 1)
        points = range(leg.begin // spacing * spacing + spacing, leg.end, spacing)
        if len(points) > MAX_CURVE_POINTS:
            raise s.error("eval.curve_every", f"a curve may have at most {MAX_CURVE_POINTS:,} points")
        yield index, tuple(sorted({leg.end, *map(leg.round_up, points)}))


def _merge(kept: Run, twin: Run) -> None:
    """Two grids asked for the same run, perhaps with different curves."""
    kept.settings = min(kept.settings, twin.settings, key=len)
    kept.used = twin.used | kept.used
    curves = {(curve.split, curve.stage): curve for curve in kept.curves}
    for curve in twin.curves:
        earlier = curves.get((curve.split, curve.stage), curve)
        if earlier.marks != curve.marks:
            curve = Measurement(curve.split, curve.stage, tuple(sorted({*earlier.marks, *curve.marks})))
        curves[curve.split, curve.stage] = curve
    kept.curves = list(curves.values())


def plan_runs(sweep: Sweep) -> list[Run]:
    """The distinct runs of a sweep, in the order in which it names them."""
    blueprints: dict[tuple[object, ...], _Blueprint] = {}
    stages: dict[str, Stage] = {}
    runs: dict[str, Run] = {}
    evaluations = 0
    for config in sweep.configs():
        seed = config.pop("seed").value if "seed" in config else 0
        key = tuple((name, given.value) for name, given in config.items())
        if (blueprint := blueprints.get(key)) is None:
            blueprint = blueprints[key] = _Blueprint(Reader(config, sweep.catalog))
        if (evaluations := evaluations + blueprint.evaluations) > MAX_EVALUATIONS:
            raise InputError(
                f"{sweep.path}: more evaluations than the limit of {MAX_EVALUATIONS:,}; raise "
                "eval.curve_every"
            )
        run = blueprint.run(seed, stages)
        if runs.setdefault(run.name, run) is not run:
            _merge(runs[run.name], run)
    if not runs:
        raise InputError(f"{sweep.path}: no runs are left after the exclusions and overrides")
    return list(runs.values())
