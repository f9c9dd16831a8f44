"""What runs logged while they trained, as a pandas frame and as data for the web page."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from harness.plan.variations import varied_settings
from harness.stages.runs import Run
from harness.store import Store

if TYPE_CHECKING:
    import pandas as pd

PAGE_POINTS = 100_000  # over all runs, which keeps the paper's page under 10 MB of numbers


def phases(run: Run) -> Iterator[tuple[str, str, int]]:
    """For each of a run's stages: its phase, its name, and the last step that belongs to the run."""
    for stage, segment in zip(run.stages, run.segments, strict=True):
        yield "distillation" if segment.spec.distils else "training", stage.name, segment.end


def as_frame(runs: list[Run], store: Store, points: int | None) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    @lru_cache(64)  # runs that share a stage tend to follow each other
    def read(name: str) -> pd.DataFrame:
        return pd.DataFrame(store.stage(name).metrics(points))

    keys, labels, logs = varied_settings(runs), [], []
    for run in runs:
        for phase, name, end in phases(run):
            if len(log := read(name)):
                logs.append(log.iloc[: log["step"].searchsorted(end, "right")])
                own = {key: run.value_of(key) for key in keys} | run.labels()
                labels.append(run.labels() | own | {"run": run.name, "phase": phase})
    if not logs:
        return pd.DataFrame(columns=[*runs[0].labels(), "run", "phase", "step"])
    named = pd.DataFrame(labels)
    for key in named.select_dtypes(exclude="number"):
        numbers = pd.to_numeric(named[key], errors="coerce")
        named[key] = numbers if numbers.notna().all() else named[key].astype("category")
    rows = named.take(np.repeat(named.index, list(map(len, logs)))).reset_index(drop=True)
    logged = pd.concat(logs, ignore_index=True)
    return pd.concat([rows, logged.rename(columns={key: f"logged_{key}" for key in rows})], axis=1)


def _columns(records: list[dict[str, Any]]) -> str:
    """JSON that is safe inside a script element."""
    names = dict.fromkeys(name for record in records for name in record if name != "time")
    columns = {name: [record.get(name) for record in records] for name in names}
    numeric = {
        name: [float(f"{value:.4g}") if type(value) is float else value for value in column]
        for name, column in columns.items()
        if set(map(type, column)) <= {int, float, type(None)}
    }
    return _script_json(numeric)


def _script_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def for_the_page(runs: list[Run], store: Store) -> dict[str, Any] | None:
    """Each stage's log is a separate text, so that a browser parses only the one that it shows."""
    started, points = store.stage_names(), min(300, max(8, PAGE_POINTS // len(runs)))
    names = dict.fromkeys(name for run in runs for _, name, _ in phases(run) if name in started)
    logs = {name: _columns(records) for name in names if (records := store.stage(name).metrics(points))}
    listed = [
        [f"{run.name} {run.settings}".strip(), own]
        for run in runs
        if (own := [phase for phase in phases(run) if phase[1] in logs])
    ]
    return {"runs": _script_json(listed), "logs": logs, "points": points} if listed else None
