"""The tidy tables that everything else is made from."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from harness.benchmarks import GAMES
from harness.plan.variations import varied_settings
from harness.stages.runs import Run
from harness.store import Store

LABELS = ("game", "mode", "method", "augmentation", "seed", "split")
RESULT_COLUMNS = (*LABELS, "score", "episodes", "steps", "step_unit", "settings", "run")
CURVE_COLUMNS = (*LABELS, "step", "epoch", "score", "episodes", "step_unit", "settings", "run")
TRAINING = "training"  # the returns of the training episodes themselves, which every run has
Row = dict[str, Any]


def _labels(run: Run) -> Row:
    return run.labels() | {
        "step_unit": GAMES[run.game].step_unit,
        "settings": run.settings,
        "run": run.name,
    }


def result_rows(run: Run, store: Store) -> Iterator[Row]:
    """One row for each split. Its score is None until it has been evaluated."""
    for final in run.finals:
        result = store.stage(final.stage.name).scores().get(final.positions[0], {})
        measured = {"score": result.get("score"), "episodes": result.get("episodes")}
        yield _labels(run) | {"split": final.split, "steps": run.steps} | measured


def curve_rows(run: Run, store: Store, split: str | None = None) -> Iterator[Row]:
    """During a distillation `step` stays at the teacher's, and `epoch` counts."""
    segments, labels, seen = dict(zip(run.stages, run.segments, strict=True)), _labels(run), set()
    for curve in run.curves:
        if split not in (None, curve.split):
            continue
        segment, scores = segments[curve.stage.source], store.stage(curve.stage.name).scores()
        for position in curve.positions:
            step, epoch = (run.steps, position // segment.stride) if segment.spec.distils else (position, 0)
            if position in scores and (curve.split, step, epoch) not in seen:
                seen.add((curve.split, step, epoch))
                measured = {"score": scores[position]["score"], "episodes": scores[position]["episodes"]}
                yield labels | {"split": curve.split, "step": step, "epoch": epoch} | measured


def training_records(run: Run, store: Store) -> Iterator[Row]:
    """What the run logged while it learned from rewards."""
    for stage, segment in zip(run.stages, run.segments, strict=True):
        if not segment.spec.distils:
            yield from (
                record for record in store.stage(stage.name).metrics() if record["step"] <= segment.end
            )


def tidy(runs: list[Run], store: Store, curves: bool = False) -> tuple[list[str], Iterator[Row]]:
    """The columns and rows of a sweep's scores or curves, with a column for each setting that it varies."""
    read, columns = (curve_rows, CURVE_COLUMNS) if curves else (result_rows, RESULT_COLUMNS)
    keys = [key for key in varied_settings(runs) if key not in columns]
    rows = (row | {key: run.value_of(key) for key in keys} for run in runs for row in read(run, store))
    return [*columns, *keys], rows


def as_text(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


def write_csv(rows: Iterable[Row], columns: Iterable[str], file: TextIO) -> None:
    writer = csv.DictWriter(file, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: as_text(value) for key, value in row.items()} for row in rows)
