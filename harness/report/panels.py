"""Works out what each panel of a figure shows. `figures` draws it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from harness.report.cells import Cells
from harness.report.declaration import Column, Part
from harness.report.labels import LATEX, SPLIT_NAMES, exact, game_name, plain, setting_name
from harness.report.rows import TRAINING, curve_rows, training_records
from harness.report.scales import Sample, Scaled, on_fixed_scale
from harness.report.statistics import Estimate, interquartile_mean, performance_profile
from harness.report.table import plural
from harness.report.tables import averages, part_name
from harness.stages.runs import Run

TRAINING_BINS = 50
NEEDS_STORE = ("curves", "epoch_curves", "mean_curves", "arms")
_Y_LABELS = {"distance": "JS distance (nats)", TRAINING: "return while training"}
Points = dict[float, float]


@dataclass
class Curve:
    label: str
    x: np.ndarray
    y: np.ndarray
    band: np.ndarray  # its lower and upper edge


@dataclass
class Panel:
    part: Part
    title: str
    x_label: str
    y_label: str = ""
    curves: list[Curve] = field(default_factory=list)
    rows: list[Estimate | None] = field(default_factory=list)  # in place of curves, one for each column
    ticks: dict[float, str] = field(default_factory=dict)  # in an ablation: each value's place and label
    defaults: list[float] = field(default_factory=list)  # and the places of the default

    def add(self, label: str, seeds: list[Points]) -> None:
        """The mean and standard deviation of the seeds that have each point."""
        if x := sorted({x for points in seeds for x in points}):
            values = np.array([[points.get(at, np.nan) for at in x] for points in seeds])
            mean, count = np.nanmean(values, 0), np.isfinite(values).sum(0)
            std = np.sqrt(np.nansum((values - mean) ** 2, 0) / np.maximum(count - 1, 1))
            self.curves.append(Curve(label, np.array(x), mean, np.array([mean - std, mean + std])))


def _training_points(cells: Cells, run: Run) -> Points:
    bins = defaultdict(list)
    for record in training_records(run, cells.store):
        if "return" in record:
            bins[-(-record["step"] * TRAINING_BINS // run.steps)].append(record["return"])
    return {number * run.steps / TRAINING_BINS: float(np.mean(values)) for number, values in bins.items()}


def _evaluated_points(cells: Cells, run: Run, split: str, by_epoch: bool) -> Points:
    scores = {(row["step"], row["epoch"]): row["score"] for row in curve_rows(run, cells.store, split)}
    epochs = last.end // last.stride if (last := run.segments[-1]).spec.distils else 0
    cells.caveats.is_incomplete |= (run.steps, epochs) not in scores
    if by_epoch:
        return {epoch: score for (step, epoch), score in scores.items() if step == run.steps}
    if epochs:
        cells.caveats.say(
            "Distillation's epochs are drawn after its teacher's last step, though they take none."
        )
    return {step * (1 + epoch / max(epochs, 1) / 4): score for (step, epoch), score in scores.items()}


def _runs(cells: Cells, part: Part, game: str, column: Column) -> list[Run]:
    config = cells.config(part, game, column)
    return config.runs if config else []


def _seeds(cells: Cells, part: Part, game: str, column: Column, split: str) -> list[Points]:
    seeds = []
    for run in _runs(cells, part, game, column):
        if split == TRAINING:
            seeds.append(_training_points(cells, run))
            cells.caveats.is_incomplete |= not cells.store.stage(run.finals[0].stage.name).scores()
        elif column.configs is None or any(curve.split == split for curve in run.curves):
            seeds.append(_evaluated_points(cells, run, split, by_epoch=part.kind == "epoch_curves"))
    if seeds := list(filter(None, seeds)):
        cells.caveats.seeds[len(seeds)] += 1
    return seeds


def _title(part: Part, subject: str, split: str) -> str:
    return ", ".join(
        filter(None, (subject, SPLIT_NAMES.get(split) if len(part.benchmark.splits) > 1 else None))
    )


def _curves(cells: Cells, part: Part) -> Iterator[Panel]:
    x_label = "distillation epoch" if part.kind == "epoch_curves" else part.benchmark.step_unit
    mode = part.mode if len({other.mode for other in cells.declaration.parts}) > 1 else ""
    for game in part.games:
        subject = (
            f"{game_name(game)} ({plain(part.label) or mode})" if part.label or mode else game_name(game)
        )
        subject = LATEX * part.label.startswith(LATEX) + subject
        for split in part.splits:
            panel = Panel(part, _title(part, subject, split), x_label, _Y_LABELS.get(split, "return"))
            for column in part.columns:
                panel.add(column.label, _seeds(cells, part, game, column, split))
            yield panel


def _curve_scales(cells: Cells, part: Part) -> dict[str, Scaled]:
    """Each game's scale. As a divisor, the paper takes the peak of PPO's mean curve on the training split."""
    if (scale := cells.scale(part, "train")) != "ppo":
        return {game: on_fixed_scale(Sample(0, None, 0), game, scale) for game in part.games}
    scales, name = {}, cells.baseline_name(part)
    for game in part.games:
        config, panel = cells.baseline_config(part, game), Panel(part, "", "")
        if config:
            panel.add(
                game, _seeds(cells, part, game, Column(name, config.method, configs={game: config}), "train")
            )
        for curve in panel.curves:
            top = curve.y.argmax()
            peak = Sample(curve.y[top], curve.band[1, top] - curve.y[top], 0)
            if cells.divides(peak, game, "train", f"At its peak, {name}"):
                scales[game] = Scaled(peak, span=peak.mean)
    if scales:
        cells.caveats.say(f"Each game is divided by the highest training score of {cells.baseline_note()}.")
    return scales


def _scale_name(cells: Cells, part: Part, split: str, divisor: str = "mean") -> str:
    names = {"ppo": f"score / {cells.baseline_name(part)}'s {divisor}", "none": "score"}
    return names.get(cells.scale(part, split)) or f"score, {part.benchmark.scale_name}"


def _mean_curves(cells: Cells, part: Part) -> Iterator[Panel]:
    """The games are put on one scale, and then averaged seed by seed."""
    scales = _curve_scales(cells, part)

    def mean_over_games(curves: tuple[Points, ...]) -> Points:
        pairs = list(zip(curves, scales.values(), strict=True))
        common = set.intersection(*map(set, curves))
        return {x: float(np.mean([(points[x] - by.low) / by.span for points, by in pairs])) for x in common}

    for split in part.splits:
        title = _title(part, f"Mean of {plural(len(scales), 'game')}", split)
        panel = Panel(part, title, part.benchmark.step_unit, _scale_name(cells, part, "train", "peak"))
        for column in part.columns:
            by_game = [_seeds(cells, part, game, column, split) for game in scales]
            panel.add(column.label, [mean_over_games(curves) for curves in zip(*by_game, strict=False)])
        yield panel


def _arm_counts(cells: Cells, run: Run) -> dict[str, Points]:
    arms = [arm.name for stage in run.stages for arm in stage.agent_spec.augmentations]
    counts, points = Counter[str](), {arm: {0.0: 0.0} for arm in arms}
    for record in training_records(run, cells.store):
        if "arm" in record:
            counts[record["arm"]] += 1
            for arm in points:
                points[arm][record["step"]] = counts[arm]
    return points if counts else {}


def _arms(cells: Cells, part: Part) -> Iterator[Panel]:
    for game in part.games:
        for column in part.columns:
            panel = Panel(
                part, f"{game_name(game)}, {plain(column.label)}", "environment steps", "times chosen so far"
            )
            seeds = [
                counts for run in _runs(cells, part, game, column) if (counts := _arm_counts(cells, run))
            ]
            for arm in seeds[0] if seeds else ():
                panel.add(arm.replace("_", " "), [counts[arm] for counts in seeds])
                cells.caveats.seeds[len(seeds)] += 1
            yield panel


def _pooled_runs(cells: Cells, part: Part, split: str) -> dict[str, list[Scaled]]:
    """Each column's games. One that lacks some is said to, since it is then not comparable."""
    found = {
        column.label: [] if column.is_cited else list(cells.scaled(part, column, split).values())
        for column in part.columns
    }
    most = max(map(len, found.values()))
    for label, scaled in found.items():
        if 0 < len(scaled) < most:
            cells.caveats.say(
                f"{plain(label)} has only {len(scaled)} of {most} games ({SPLIT_NAMES[split]})."
            )
    return found


def _profiles(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        found = _pooled_runs(cells, part, split)
        every = [
            (score - game.low) / game.span
            for scaled in found.values()
            for game in scaled
            for score in game.sample.scores
        ]
        x = np.linspace(min([0, *every]), max([1, *every]) * 1.02, 101)
        curves = [
            Curve(label, x, *performance_profile(scaled, x)) for label, scaled in found.items() if scaled
        ]
        title = _title(part, part_name(part, cells.declaration), split)
        yield Panel(part, title, f"τ: {_scale_name(cells, part, split)}", "share of runs above τ", curves)


def _intervals(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        rows = [
            interquartile_mean(scaled) if scaled else None
            for scaled in _pooled_runs(cells, part, split).values()
        ]
        title = _title(part, part_name(part, cells.declaration), split)
        yield Panel(part, title, f"IQM of {_scale_name(cells, part, split)}", rows=rows)


def _ablation(cells: Cells) -> Iterator[Panel]:
    """Each part is one value of the setting. Values that are not numbers stand side by side."""
    parts = cells.declaration.parts
    key, _, defaults = parts[0].axis
    values = [part.axis[1] for part in parts if part.axis[1] is not None]
    try:
        places = {value: float(value) for value in (*values, *defaults)}
    except ValueError:
        places = {value: float(place) for place, value in enumerate(values)}
    ticks = {place: exact(value) for value, place in sorted(places.items(), key=lambda item: item[1])}
    columns = tuple(
        {column.label: replace(column, where={}) for part in parts for column in part.columns}.values()
    )
    for game in parts[0].games:
        for split in parts[0].splits:
            points = defaultdict(list)
            for part in parts:
                for column in part.columns:
                    if sample := cells.sample(part, game, column, split):
                        points[column.label].append(
                            (places.get(part.axis[1] or "", np.nan), sample.mean, sample.std or 0)
                        )
            panel = Panel(
                replace(parts[0], columns=columns),
                _title(parts[0], game_name(game), split),
                setting_name(key),
                _Y_LABELS.get(split, "return"),
            )
            for label, (x, y, std) in ((label, np.array(own).T) for label, own in points.items()):
                panel.curves.append(Curve(label, x, y, np.array([y - std, y + std])))
            panel.ticks, panel.defaults = ticks, [places[value] for value in defaults if value in places]
            if points or any(game in cells.games(part, split) for part in parts):
                yield panel


def _bars(cells: Cells, part: Part) -> Iterator[Panel]:
    """One game's mean and standard deviation, or a table's last average where it covers all the games."""
    for split in part.splits:
        rows: list[Estimate | None] = []
        if len(part.games) == 1:
            name = "return"
            for sample in (cells.sample(part, part.games[0], column, split) for column in part.columns):
                spread = (
                    (sample.mean - sample.std, sample.mean + sample.std) if sample and sample.std else None
                )
                rows.append(Estimate(sample.mean, spread) if sample else None)
        else:
            name, row = list(averages(cells, part, split))[-1]
            most = max((cell.games for cell in row), key=len)
            rows += (
                Estimate(cell.value or 0, None) if cell.games and cell.games == most else None for cell in row
            )
        x_label = "mean return" if name == "Mean" else name
        yield Panel(part, _title(part, part_name(part, cells.declaration), split), x_label, rows=rows)


_BUILDERS = {
    "curves": _curves,
    "epoch_curves": _curves,
    "mean_curves": _mean_curves,
    "arms": _arms,
    "profiles": _profiles,
    "intervals": _intervals,
    "bars": _bars,
}


def panels_of(cells: Cells) -> list[Panel]:
    if cells.declaration.kind == "ablation_curves":
        return list(_ablation(cells))
    return [panel for part in cells.declaration.parts for panel in _BUILDERS[part.kind](cells, part)]
