"""Works out what each panel of a figure shows. `figures` draws it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from harness import games
from harness.plan.stages import Run
from harness.report.cells import Cells
from harness.report.declaration import Column, Part
from harness.report.rows import TRAINING, curve_rows, training_records
from harness.report.statistics import Estimate, interquartile_mean, normalised, performance_profile
from harness.report.table import plural
from harness.report.tables import SPLIT_NAMES, averages, game_name, part_name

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
    epochs = run.legs[-1].recipe.spec.get("epochs", 0)
    if (run.steps, epochs) not in scores:
        cells.caveats.missing.add((run.name, split))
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
        else:
            seeds.append(_evaluated_points(cells, run, split, by_epoch=part.kind == "epoch_curves"))
    if seeds := list(filter(None, seeds)):
        cells.caveats.seeds[len(seeds)] += 1
    return seeds


def _title(part: Part, subject: str, split: str) -> str:
    return ", ".join(filter(None, (subject, SPLIT_NAMES.get(split) if part.benchmark == "procgen" else None)))


def _curves(cells: Cells, part: Part) -> Iterator[Panel]:
    x_label = "distillation epoch" if part.kind == "epoch_curves" else games.STEP_UNIT[part.benchmark]
    mode = part.mode if len({other.mode for other in cells.declaration.parts}) > 1 else ""
    for game in part.games:
        subject = f"{game_name(game)} ({part.label or mode})" if part.label or mode else game_name(game)
        for split in part.splits:
            panel = Panel(part, _title(part, subject, split), x_label, _Y_LABELS.get(split, "return"))
            for column in part.columns:
                panel.add(column.label, _seeds(cells, part, game, column, split))
            yield panel


def _peaks(cells: Cells, part: Part) -> dict[str, float]:
    """The highest point of PPO's mean curve on the training split."""
    panel = Panel(part, "", "")
    for game in part.games:
        panel.add(game, _seeds(cells, part, game, Column("PPO", "ppo"), "train"))
    for game in (curve.label for curve in panel.curves if curve.y.max() <= 0):
        cells.caveats.say(f"PPO never scores above zero on {game}, so that game is left out.")
    return {curve.label: curve.y.max() for curve in panel.curves if curve.y.max() > 0}


def _mean_curves(cells: Cells, part: Part) -> Iterator[Panel]:
    """Each game is divided by PPO's peak, and then the games are averaged seed by seed."""
    peaks = _peaks(cells, part)

    def mean_over_games(curves: tuple[Points, ...]) -> Points:
        scaled = list(zip(curves, peaks.values(), strict=True))
        common = set.intersection(*map(set, curves))
        return {x: float(np.mean([points[x] / peak for points, peak in scaled])) for x in common}

    for split in part.splits:
        title = _title(part, f"Mean of {plural(len(peaks), 'game')}", split)
        panel = Panel(part, title, games.STEP_UNIT[part.benchmark], "return / PPO's peak on train")
        for column in part.columns:
            by_game = [_seeds(cells, part, game, column, split) for game in peaks]
            panel.add(column.label, [mean_over_games(curves) for curves in zip(*by_game, strict=False)])
        yield panel


def _arm_counts(cells: Cells, run: Run) -> dict[str, Points]:
    arms = [arm["name"] for leg in run.legs for arm in leg.recipe.spec.get("augmentations", ())]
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
                part, f"{game_name(game)}, {column.label}", "environment steps", "times chosen so far"
            )
            seeds = [
                counts for run in _runs(cells, part, game, column) if (counts := _arm_counts(cells, run))
            ]
            for arm in seeds[0] if seeds else ():
                panel.add(arm.replace("_", " "), [counts[arm] for counts in seeds])
                cells.caveats.seeds[len(seeds)] += 1
            yield panel


def _normalised_scores(cells: Cells, part: Part, split: str) -> dict[str, list[np.ndarray]]:
    return {column.label: normalised(cells.against_ppo(part, column, split)) for column in part.columns}


def _profiles(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        scores = _normalised_scores(cells, part, split)
        every = np.concatenate([[0.0, 1.0], *(runs for by_game in scores.values() for runs in by_game)])
        x = np.linspace(every.min(), every.max() * 1.02, 101)
        curves = [Curve(label, x, *performance_profile(runs, x)) for label, runs in scores.items() if runs]
        title = _title(part, part_name(part, cells.declaration), split)
        yield Panel(part, title, "τ, as a multiple of PPO's mean", "share of runs above τ", curves)


def _intervals(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        rows = [
            interquartile_mean(runs) if runs else None
            for runs in _normalised_scores(cells, part, split).values()
        ]
        yield Panel(
            part,
            _title(part, part_name(part, cells.declaration), split),
            "IQM of score / PPO's mean",
            rows=rows,
        )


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
            name, row = [("", []), *averages(cells, part, split)][-1]
            rows += (
                Estimate(cell.value or 0, None) if cell.games == len(part.games) else None for cell in row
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
    return [panel for part in cells.declaration.parts for panel in _BUILDERS[part.kind](cells, part)]
