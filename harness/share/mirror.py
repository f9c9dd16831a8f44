"""Copies runs' logs and scores to a viewer as the store grows, each point once."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from harness.report.rows import curve_rows, result_rows
from harness.report.training_log import phases
from harness.stages.runs import Run
from harness.store import Store, files

_NUMBERS = frozenset([float, int, bool])


class Point(NamedTuple):
    group: str
    step: int
    values: dict[str, float]
    time: float | None = None


@dataclass
class Cursor:
    """What a viewer has of one run."""

    steps: dict[str, int] = field(default_factory=dict)  # the last of each phase
    scores: list[str] = field(default_factory=list)
    written: int = 0  # in the viewer's own unit
    sizes: list[int] = field(default_factory=list)  # of the run's files, when they were last read
    is_complete: bool = False


class Viewer(Protocol):
    def cursor_path(self, run: Run) -> Path: ...

    def write(self, run: Run, points: list[Point], written: int) -> int:
        """Add points after the first `written` units, and return how many there are then."""

    def finish(self, run: Run) -> None: ...


def config(run: Run) -> dict[str, Any]:
    """Every setting that a run reads, as a number or a flag where it is one."""

    def typed(text: str) -> Any:
        for kind in (int, float):
            try:
                return kind(text)
            except ValueError:
                continue
        return {"true": True, "false": False}.get(text, text)

    return {key: typed(text) for key, text in run.used.items()} | run.labels()


def _sizes(run: Run, store: Store) -> list[int]:
    paths = [store.stage(stage.name).path / "metrics.jsonl" for stage in run.stages]
    paths += [store.stage(wanted.stage.name).path / "scores.json" for wanted in run.measurements]
    return [path.stat().st_size if os.access(path, os.F_OK) else 0 for path in paths]


def _new_points(run: Run, store: Store, cursor: Cursor) -> Iterator[Point]:
    """Work that was done again after a crash has the same steps, and is passed over."""
    for phase, name, end in phases(run):
        for record in store.stage(name).metrics():
            if cursor.steps.get(phase, -1) < (step := record.pop("step")) <= end:
                cursor.steps[phase], moment = step, record.pop("time", None)
                numbers = {key: value for key, value in record.items() if type(value) in _NUMBERS}
                yield Point(phase, step, numbers, moment)
    scores = [
        ("evaluation_by_epoch" if row["epoch"] else "evaluation", row["epoch"] or row["step"], row)
        for row in curve_rows(run, store)
    ]
    scores += [("final", run.steps, row) for row in result_rows(run, store) if row["score"] is not None]
    seen = set(cursor.scores)
    for group, step, row in scores:
        if (key := f"{group} {row['split']} {step}") not in seen:
            cursor.scores.append(key)
            yield Point(group, step, {row["split"]: row["score"]})


def _is_complete(run: Run, store: Store) -> bool:
    return all(store.stage(wanted.stage.name).has_scores(wanted.positions) for wanted in run.measurements)


def update(run: Run, store: Store, viewer: Viewer) -> Cursor:
    """Bring a viewer up to date with one run."""
    path = viewer.cursor_path(run)
    cursor = Cursor(**files.read_record(path, written=int) or {})
    if (sizes := _sizes(run, store)) == cursor.sizes or not any(sizes):
        return cursor
    cursor.sizes, cursor.is_complete = sizes, _is_complete(run, store)  # first, so that no point is missed
    if points := list(_new_points(run, store, cursor)):
        cursor.written = viewer.write(run, points, cursor.written)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_json(path, asdict(cursor), durable=False)
    if cursor.is_complete:
        viewer.finish(run)
    return cursor
