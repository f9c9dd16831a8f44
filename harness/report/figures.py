"""The figures that show results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness import games
from harness.report import canvas
from harness.report.cells import Cells
from harness.report.dataset import Config
from harness.report.declaration import Column, Part
from harness.report.rows import TRAINING, curve_rows, training_records
from harness.report.statistics import interquartile_mean, normalised, performance_profile
from harness.report.tables import SPLIT_NAMES, averages, game_name, part_name

TRAINING_BINS = 50
_ARM_COLOURS = {"identity": "#000000", "crop": "#0072B2", "random_color": "#D55E00"}


@dataclass
class Curve:
    label: str
    x: np.ndarray
    y: np.ndarray
    band: np.ndarray  # its lower and upper edge


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    curves: list[Curve] = field(default_factory=list)
    draw: Callable[[Axes], None] | None = None  # in place of curves


def _over_seeds(label: str, seeds: list[dict[float, float]]) -> Curve | None:
    if not (x := sorted({x for points in seeds for x in points})):
        return None
    values = np.array([[points.get(at, np.nan) for at in x] for points in seeds])
    mean, count = np.nanmean(values, 0), np.isfinite(values).sum(0)
    std = np.sqrt(np.nansum((values - mean) ** 2, 0) / np.maximum(count - 1, 1))
    return Curve(label, np.array(x), mean, np.array([mean - std, mean + std]))


def _points(
    cells: Cells, config: Config | None, split: str, by_epoch: bool = False
) -> list[dict[float, float]]:
    """Each seed's score by step. A distillation's epochs are spread over another quarter of the steps."""
    store, seeds = cells.data and cells.data.store, []
    for run in (seed.run for seed in config.seeds.values() if seed.run) if config else ():
        assert store
        if split == TRAINING:
            bins = defaultdict(list)
            for record in training_records(run, store):
                if "return" in record:
                    bins[-(-record["step"] * TRAINING_BINS // run.steps)].append(record["return"])
            points = {
                number * run.steps / TRAINING_BINS: float(np.mean(values)) for number, values in bins.items()
            }
        else:
            rows, epochs = list(curve_rows(run, store, split)), run.legs[-1].recipe.spec.get("epochs", 1)
            if not any(
                row["step"] == run.steps and row["epoch"] == run.legs[-1].recipe.spec.get("epochs", 0)
                for row in rows
            ):
                cells.caveats.missing.add((run.name, split))
            if by_epoch:
                points = {row["epoch"]: row["score"] for row in rows if row["step"] == run.steps}
            else:
                points = {row["step"] * (1 + row["epoch"] / epochs / 4): row["score"] for row in rows}
                if any(row["epoch"] for row in rows):
                    cells.caveats.say(
                        "Distillation takes no further steps; its epochs are drawn after the teacher's last."
                    )
        seeds += [points] * bool(points)
    if seeds:
        cells.caveats.seeds[len(seeds)] += 1
    return seeds


def _y_label(split: str) -> str:
    return {"distance": "JS distance (nats)", TRAINING: "return while training"}.get(split, "return")


def _panel_title(cells: Cells, part: Part, subject: str, split: str = "") -> str:
    parts = cells.declaration.parts
    mode = f" ({part.mode})" if len({other.mode for other in parts}) > 1 else ""
    split = SPLIT_NAMES.get(split, "") if part.benchmark == "procgen" else ""
    return ", ".join(filter(None, (subject + mode, part.label, split)))


def _curves(cells: Cells, part: Part) -> Iterator[Panel]:
    by_epoch = part.kind == "epoch_curves"
    x_label = "distillation epoch" if by_epoch else games.STEP_UNIT[part.benchmark]
    for game in part.games:
        for split in part.splits:
            curves = (
                _over_seeds(c.label, _points(cells, cells.config(part, game, c), split, by_epoch))
                for c in part.columns
            )
            yield Panel(
                _panel_title(cells, part, game_name(game), split),
                x_label,
                _y_label(split),
                list(filter(None, curves)),
            )


def _mean_curves(cells: Cells, part: Part) -> Iterator[Panel]:
    """Each game is divided by the peak of PPO's training curve, and then games are averaged seed by seed."""
    peaks = {}
    for game in part.games:
        ppo = _over_seeds("", _points(cells, cells.config(part, game, Column("PPO", "ppo")), "train"))
        if ppo and ppo.y.max() > 0:
            peaks[game] = ppo.y.max()
        elif ppo:
            cells.caveats.say(f"PPO never scores above zero on {game}, so that game is left out.")
    for split in part.splits:
        panel = Panel(
            _panel_title(cells, part, f"Mean of {len(peaks)} games", split),
            games.STEP_UNIT[part.benchmark],
            "return / PPO's peak on train",
        )
        for column in part.columns:
            by_game = [_points(cells, cells.config(part, game, column), split) for game in peaks]
            seeds = [
                {
                    x: float(
                        np.mean([points[x] / peak for points, peak in zip(row, peaks.values(), strict=True)])
                    )
                    for x in set.intersection(*map(set, row))
                }
                for row in zip(*by_game, strict=False)
            ]
            panel.curves += filter(None, [_over_seeds(column.label, seeds)])
        yield panel


def _arms(cells: Cells, part: Part) -> Iterator[Panel]:
    store = cells.data and cells.data.store
    assert store
    for game in part.games:
        for column in part.columns:
            config, totals = cells.config(part, game, column), defaultdict(list)
            for run in (seed.run for seed in config.seeds.values() if seed.run) if config else ():
                arms = [arm["name"] for leg in run.legs for arm in leg.recipe.spec.get("augmentations", ())]
                counts, points = Counter[str](), {arm: {0.0: 0.0} for arm in arms}
                for record in (record for record in training_records(run, store) if "arm" in record):
                    counts[record["arm"]] += 1
                    for arm in points:
                        points[arm][record["step"]] = counts[arm]
                for arm in points if counts else ():
                    totals[arm].append(points[arm])
            curves = [curve for arm, seeds in totals.items() if (curve := _over_seeds(arm, seeds))]
            yield Panel(
                f"{game_name(game)}, {column.label}", "environment steps", "times chosen so far", curves
            )


def _block_title(cells: Cells, part: Part, split: str) -> str:
    return ", ".join(
        filter(None, (part_name(part, cells.declaration), SPLIT_NAMES[split] * (part.benchmark == "procgen")))
    )


def _profiles(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        scores = {
            c.label: normalised(pairs) for c in part.columns if (pairs := cells.against_ppo(part, c, split))
        }
        every = np.concatenate([[0.0, 1.0], *(runs for by_game in scores.values() for runs in by_game)])
        thresholds = np.linspace(every.min(), every.max() * 1.02, 101)
        curves = [
            Curve(label, thresholds, *performance_profile(runs, thresholds)) for label, runs in scores.items()
        ]
        yield Panel(
            _block_title(cells, part, split),
            "τ, as a multiple of PPO's mean",
            "share of runs above τ",
            curves,
        )


def _draw_rows(
    part: Part, values: list[tuple[float, float, float] | None], as_bars: bool, axes: Axes
) -> None:
    pens = canvas.pens(part.columns)
    for row, (column, value) in enumerate(zip(part.columns, values, strict=True)):
        colour = pens[column.label]["color"]
        if value and as_bars:
            axes.barh(
                row,
                value[0],
                0.65,
                color="white" if column.is_cited else colour,
                edgecolor=colour,
                hatch="////" * column.is_cited,
            )
        elif value:
            axes.plot(value[1:], [row, row], color=colour, linewidth=5, alpha=0.45, solid_capstyle="butt")
            axes.plot(value[0], row, "|", color=colour, markersize=8, markeredgewidth=1.5)
    labelled = (
        axes.get_position().x0 < 0.4 and axes.get_position().x0 == axes.figure.axes[0].get_position().x0
    )
    axes.set_yticks(range(len(values)), [column.label * labelled for column in part.columns])
    axes.set_ylim(len(values) - 0.4, -0.6)


def _intervals(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        found = [cells.against_ppo(part, column, split) for column in part.columns]
        estimates = [interquartile_mean(normalised(pairs)) if pairs else None for pairs in found]
        values = [e and (e.value, *(e.interval or (e.value, e.value))) for e in estimates]
        draw = partial(_draw_rows, part, values, False) if any(values) else None
        yield Panel(_block_title(cells, part, split), "IQM of score / PPO's mean", "", draw=draw)


def _bars(cells: Cells, part: Part) -> Iterator[Panel]:
    for split in part.splits:
        for name, found in list(averages(cells, part, split))[-1:]:
            values = [None if cell.value is None or cell.remark else (cell.value, 0.0, 0.0) for cell in found]
            draw = partial(_draw_rows, part, values, True) if any(values) else None
            yield Panel(
                _block_title(cells, part, split), f"{name} score" if name == "Mean" else name, "", draw=draw
            )


_PANELS = {
    "curves": _curves,
    "epoch_curves": _curves,
    "mean_curves": _mean_curves,
    "arms": _arms,
    "profiles": _profiles,
    "intervals": _intervals,
    "bars": _bars,
}
NEEDS_STORE = ("curves", "epoch_curves", "mean_curves", "arms")


def _draw_curves(axes: Axes, panel: Panel, pens: dict[str, dict[str, str]]) -> None:
    largest = max(curve.x.max() for curve in panel.curves) if "steps" in panel.x_label else 0
    scale, unit = (
        (1e6, " (millions)") if largest >= 1e6 else (1e3, " (thousands)") if largest >= 1e4 else (1, "")
    )
    panel.x_label += unit
    for curve in panel.curves:
        pen = pens[curve.label]
        axes.fill_between(curve.x / scale, *curve.band, color=pen["color"], alpha=0.15, linewidth=0)
        axes.plot(curve.x / scale, curve.y, marker="o" if len(curve.x) < 8 else "", markersize=2.5, **pen)  # type: ignore[arg-type]


def build_figure(cells: Cells) -> Figure:
    parts = cells.declaration.parts
    panels = [panel for part in parts for panel in _PANELS[part.kind](cells, part)]
    pens = canvas.pens(
        column for part in parts if part.kind not in ("arms", "bars", "intervals") for column in part.columns
    )
    arms = dict.fromkeys(curve.label for panel in panels for curve in panel.curves if curve.label not in pens)
    spare = [
        colour for colour in canvas.SPARE_COLOURS if all(pen["color"] != colour for pen in pens.values())
    ] or canvas.SPARE_COLOURS
    for place, arm in enumerate(arms):
        pens[arm] = {
            "color": _ARM_COLOURS.get(arm, spare[place % len(spare)]),
            "linestyle": ":" if len(parts) > 1 else "-",
        }

    splits = len(parts[0].splits)
    across = min(
        len(panels),
        splits
        if splits > 2
        else 2
        if len(panels) == 4
        else 3
        if splits == 1 and len(panels) in (3, 5, 6, 9)
        else 4,
    )
    longest = max(
        (len(c.label) for part in parts if part.kind in ("bars", "intervals") for c in part.columns),
        default=0,
    )
    legend = [Line2D([], [], label=label, **pen) for label, pen in pens.items()]
    sheet = canvas.Canvas(len(panels), across, legend, left=max(0.62, 0.25 + 0.058 * longest))
    for place, (axes, panel) in enumerate(zip(sheet.axes, panels, strict=True)):
        if panel.draw:
            panel.draw(axes)
        elif panel.curves:
            _draw_curves(axes, panel, pens)
        else:
            axes.set(xticks=[], yticks=[])
            axes.text(
                0.5, 0.5, "missing", ha="center", va="center", color="#777777", transform=axes.transAxes
            )
        canvas.title(axes, panel.title)
        axes.set_xlabel(panel.x_label, size=7.5, labelpad=2)
        if place % across == 0 or panel.y_label != panels[place - 1].y_label:
            axes.set_ylabel(panel.y_label, size=7.5, labelpad=2)
    sheet.stamp(cells.caveats.warning)
    return sheet.figure
