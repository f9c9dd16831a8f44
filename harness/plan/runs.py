"""Turns a sweep into runs, each a chain of stages. Equal beginnings get equal names, and so are shared."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.benchmarks.base import NO_MODE
from harness.errors import InputError
from harness.plan.reader import Reader
from harness.settings.values import in_steps, spell
from harness.stages.runs import Measurement, Run, Segment, Stage, digest
from harness.stages.specs import RlSpec, Spec
from harness.sweep.file import Sweep

MAX_CURVE_POINTS, MAX_EVALUATIONS = 1000, 3_000_000  # of one curve, and of a whole sweep


@dataclass(frozen=True)
class _Probe:
    split: str
    segment: int
    spec: Spec
    positions: tuple[int, ...]


class _Blueprint:
    """A run without its seed."""

    def __init__(self, s: Reader) -> None:
        self.segments = segments = s.entry(s.method).target.plan_segments(s)
        trained, last = (
            next(one.spec for one in reversed(segments) if isinstance(one.spec, RlSpec)),
            segments[-1],
        )

        def splits(key: str) -> tuple[str, ...]:
            return trained.splits(s) if s.peek(key) == ("all",) else s.peek(key)

        if not splits("eval.splits"):
            raise s.error("eval.splits", "eval.splits must name at least one split")
        episodes, self.finals = s.get("eval.episodes"), []
        for split in splits("eval.splits"):
            spec = trained.evaluation(s, last, split, episodes or s.benchmark.final_episodes(split))
            self.finals.append(_Probe(split, len(segments) - 1, spec, (last.end,)))
        # Curves are drawn from a run; they do not make it another run.
        self.settings, self.curves = s.label(), []
        if curve_splits := splits("eval.curves"):
            episodes = s.get("eval.curve_episodes") or min(s.benchmark.curve_episodes, episodes or 100)
            self.curves = [
                _Probe(split, index, trained.evaluation(s, segments[index], split, episodes), positions)
                for index, positions in _curve_positions(s, segments)
                for split in curve_splits
            ]
        # The paper forks at a fifth and at four fifths of the budget, and ExDA wherever the sweep says.
        forks = (s.steps // 5, s.steps * 4 // 5, in_steps(s.peek("exda.teacher_steps"), s.steps))
        self.spare_states = tuple(
            last.round_up(fork) for fork in forks if last.spec.can_be_forked and last.begin < fork < last.end
        )
        self.evaluations = sum(len(probe.positions) for probe in (*self.finals, *self.curves))
        used = s.read | {key: s.peek(key) for key in ("eval.splits", "eval.curves")}
        self.used = {key: s.catalog.settings[key].spell(value, s.steps) for key, value in used.items()}
        self.game, self.method, self.mode = s.game, s.method, s.read.get("mode", NO_MODE)
        self.augmentation = spell(
            s.peek("augmentation") if s.read.keys() & {"augmentation", "ucb.arms"} else ()
        )

    def run(self, seed: int, known: dict[str, Stage]) -> Run:
        def intern(spec: Spec, parent: Stage | None, fork: int = 0) -> Stage:
            stage = Stage.of(spec, seed, parent, fork)
            return known.setdefault(stage.name, stage)

        stages = [intern(self.segments[0].spec, None)]
        for before, segment in zip(self.segments, self.segments[1:], strict=False):
            stages.append(intern(segment.spec, stages[-1], before.end))
        finals, curves = (
            [
                Measurement(probe.split, intern(probe.spec, stages[probe.segment]), probe.positions)
                for probe in probes
            ]
            for probes in (self.finals, self.curves)
        )
        identity = digest(f"{self.segments[-1].end} {[final.stage.name for final in finals]}", 8)
        augmentation = [self.augmentation] if self.augmentation != "none" else []
        name = "-".join([self.game, self.method, *augmentation, f"s{seed}", identity])
        labels = (self.game, self.mode, self.method, self.augmentation, seed, self.settings)
        return Run(
            name,
            *labels,
            tuple(self.segments),
            tuple(stages),
            self.spare_states,
            tuple(finals),
            curves,
            self.used,
        )


def _curve_positions(s: Reader, segments: list[Segment]) -> Iterator[tuple[int, tuple[int, ...]]]:
    every = s.get("eval.curve_every")
    for index, segment in enumerate(segments):
        spacing = segment.stride if segment.spec.distils else max(every, 1)
        points = range(segment.begin // spacing * spacing + spacing, segment.end, spacing)
        if len(points) > MAX_CURVE_POINTS:
            raise s.error("eval.curve_every", f"a curve may have at most {MAX_CURVE_POINTS:,} points")
        yield index, tuple(sorted({segment.end, *map(segment.round_up, points)}))


def _merge(kept: Run, twin: Run) -> None:
    """Two grids asked for the same run, perhaps with different curves."""
    kept.settings = min(kept.settings, twin.settings, key=len)
    kept.used = twin.used | kept.used
    curves = {(curve.split, curve.stage): curve for curve in kept.curves}
    for curve in twin.curves:
        earlier = curves.get((curve.split, curve.stage), curve)
        if earlier.positions != curve.positions:
            curve = Measurement(
                curve.split, curve.stage, tuple(sorted({*earlier.positions, *curve.positions}))
            )
        curves[curve.split, curve.stage] = curve
    kept.curves = list(curves.values())


def plan_runs(sweep: Sweep) -> list[Run]:
    """The distinct runs of a sweep, in the order in which it names them."""
    blueprints: dict[tuple[object, ...], _Blueprint] = {}
    stages: dict[str, Stage] = {}
    runs: dict[str, Run] = {}
    evaluations = 0
    for combination in sweep.combinations():
        seed = combination.pop("seed").value if "seed" in combination else 0
        key = tuple((name, given.value) for name, given in combination.items())
        if (blueprint := blueprints.get(key)) is None:
            blueprint = blueprints[key] = _Blueprint(Reader(combination, sweep.catalog))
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
