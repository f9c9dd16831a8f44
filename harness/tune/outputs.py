"""A study's result: a table, a plot, and the best settings as a file that a sweep can include."""

from pathlib import Path

from harness.report import canvas
from harness.report.build import write_table
from harness.report.table import Cell, Line, Table, number
from harness.tune.file import Range, Study
from harness.tune.trial import Trial


def best_of(trials: list[Trial]) -> Trial | None:
    return max(
        (trial for trial in trials if trial.state == "complete"),
        key=lambda trial: trial.values[-1],
        default=None,
    )


def _show(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def trial_table(study: Study, trials: list[Trial]) -> Table:
    runs, best = study.runs(study.corner), best_of(trials)
    warning = " [shortened runs]" * any(run.is_shortened for run in runs)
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
    scale = " divided by that of PPO" if study.baseline() else ""
    splits = " and ".join(final.split for final in runs[0].finals)
    table.notes = [f"The value is the mean over games of the {splits} score{scale}."]
    table.notes += [f"Trial {trial.number} failed: {trial.cause}." for trial in trials if trial.cause]
    return table


def _plot(study: Study, trials: list[Trial], stem: Path) -> None:
    with canvas.style():
        sheet = canvas.Canvas(len(study.space) + 1, min(len(study.space) + 1, 3))
        for axes, key in zip(sheet.axes, [None, *study.space], strict=True):
            for state, marker, colour in (
                ("complete", "o", canvas.COLOURS["inda"]),
                ("pruned", "x", "#999999"),
            ):
                own = [trial for trial in trials if trial.state == state]
                x = [trial.params[key] if key else trial.number for trial in own]
                if any(isinstance(value, str) for value in x):
                    x = list(map(str, x))
                if own:
                    axes.plot(
                        x,
                        [trial.values[-1] for trial in own],
                        marker,
                        color=colour,
                        markersize=4,
                        label=state,
                    )
            axis = study.space.get(key or "", [])
            values = (
                [] if isinstance(axis, Range) else [value for value in axis if not isinstance(value, str)]
            )
            if (
                axis.log
                if isinstance(axis, Range)
                else values and len(values) == len(axis) and 0 < 20 * min(values) <= max(values)
            ):
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
            axes.set(xlabel=key or "trial", ylabel="value")
        sheet.axes[0].xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        if sheet.axes[0].lines:
            sheet.axes[0].legend()
        sheet.stamp("shortened runs" * any(run.is_shortened for run in study.runs(study.corner)))
        canvas.save(sheet.figure, stem)


def write_outputs(study: Study, trials: list[Trial], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    write_table(trial_table(study, trials), out)
    _plot(study, trials, out / "trials")
    if best := best_of(trials):
        ended = sum(trial.state != "running" for trial in trials)
        lines = [
            f"# The best of {ended} trials, with the value {best.values[-1]:.4g}.",
            "set:",
        ]
        lines += [f"  {key}: {value}" for key, value in best.params.items()]
        (out / "best.yaml").write_text("\n".join(lines) + "\n", "utf-8")
