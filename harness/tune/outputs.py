"""A study's result: a table, a plot, and the best settings as a file that a sweep can include."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from harness import shipped
from harness.benchmarks import is_shortened
from harness.plan.tasks import Survey
from harness.report import canvas
from harness.report.build import write_table
from harness.report.labels import SPLIT_NAMES, readable
from harness.report.output import output_folder
from harness.report.table import Cell, Line, Table, number
from harness.store import Store
from harness.tune.file import Range, Study
from harness.tune.search import Search
from harness.tune.trial import Trial

_MARKS = {"complete": ("o", canvas.BLUE), "pruned": ("x", "#999999")}


def best_of(trials: list[Trial]) -> Trial | None:
    return max(
        (trial for trial in trials if trial.state == "complete"),
        key=lambda trial: trial.values[-1],
        default=None,
    )


def _warning(study: Study) -> str:
    is_short = any(is_shortened(run.game, run.steps) for run in study.runs(study.corner))
    return "shortened runs" if is_short and shipped.is_ours(study.sweep.path) else ""


def _show(value: object) -> str:
    return readable(str(value))


def trial_table(search: Search, store: Store) -> Table:
    study, trials = search.study, search.trials(store)
    runs, best = study.runs(study.corner), best_of(trials)
    warning = f" [{_warning(study)}]" if _warning(study) else ""
    table = Table(
        "trials", f"Trials of {study.sweep.name}{warning}", ["Trial"], [*study.space, "Value", "State"]
    )
    for trial in trials:
        value = Cell(number(trial.values[-1], 3), value=trial.values[-1]) if trial.values else Cell()
        value.best = bool(best and trial.state == "complete" and value.value == best.values[-1])
        params = [
            Cell(_show(v), value=v if isinstance(v, int | float) else None) for v in trial.params.values()
        ]
        table.lines.append(Line([str(trial.number)], [*params, value, Cell(trial.state)]))
    splits = " and ".join(SPLIT_NAMES[final.split] for final in runs[0].finals)
    table.notes = [
        f"The value is {'minus ' * (splits == 'distance')}the mean over games of the {splits} score."
    ]
    if best and not Survey(search.baseline + (own := search.runs(best)), store).tasks:
        search.objective.value(own, store)
        table.notes += search.objective.notes
    table.notes.append(
        f"Budget: {readable(runs[0].value_of('steps'))} steps." if "steps" not in study.space else ""
    )
    table.notes += [f"Trial {trial.number} failed: {trial.cause}." for trial in trials if trial.cause]
    return table


def _is_logarithmic(axis: list[Any] | Range) -> bool:
    if isinstance(axis, Range):
        return axis.log
    return not any(isinstance(value, str) for value in axis) and 0 < 20 * min(axis) <= max(axis)


def _scatter(axes: Axes, trials: list[Trial], places: list[Any], label: str) -> None:
    if any(isinstance(place, str) for place in places):
        places = list(map(str, places))
    for state, (marker, colour) in _MARKS.items():
        if points := [(x, t.values[-1]) for x, t in zip(places, trials, strict=True) if t.state == state]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=4, label=state)
    axes.set(xlabel=label, ylabel="value")


def _plot(study: Study, trials: list[Trial], stem: Path) -> None:
    """The value by trial, and by each setting."""
    with canvas.style():
        sheet = canvas.Canvas(len(study.space) + 1, min(len(study.space) + 1, 3))
        history, *others = sheet.axes
        _scatter(history, trials, [trial.number for trial in trials], "trial")
        history.locator_params("x", integer=True)
        if history.lines:
            history.legend(frameon=True)
        for axes, (key, axis) in zip(others, study.space.items(), strict=True):
            _scatter(axes, trials, [trial.params[key] for trial in trials], key)
            if _is_logarithmic(axis) and axes.lines:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
        sheet.stamp(_warning(study))
        canvas.save(sheet.figure, stem)


def write_outputs(search: Search, store: Store, folder: Path) -> None:
    with output_folder(folder, search.study.sweep.path.name) as scratch:
        write_table(trial_table(search, store), scratch)
        _write_plot_and_best(search.study, search.trials(store), scratch)


def _write_plot_and_best(study: Study, trials: list[Trial], out: Path) -> None:
    _plot(study, trials, out / "trials")
    if best := best_of(trials):
        ended = sum(trial.state != "running" for trial in trials)
        lines = [
            f"# The best of {ended} trials, with the value {best.values[-1]:.4g}.",
            "set:",
        ]
        lines += [f"  {key}: {value}" for key, value in best.params.items()]
        (out / "best.yaml").write_text("\n".join(lines) + "\n", "utf-8")
