"""What the commands do, for use from Python."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness.benchmarks.base import require_whole
from harness.execute.local import Order, run_here
from harness.execute.status import survey_status
from harness.execute.supervisor import Supervisor
from harness.plan.runs import plan_runs
from harness.plan.variations import unused_settings
from harness.report import rows, training_log
from harness.store import Store
from harness.store.launches import find_run
from harness.sweep.file import Sweep, load_sweep

if TYPE_CHECKING:
    import pandas as pd

    from harness.execute.trained import Agent

Source = Sweep | str | Path


def _sweep(sweep: Source, overrides: Iterable[str]) -> Sweep:
    return sweep.with_overrides(overrides) if isinstance(sweep, Sweep) else load_sweep(sweep, overrides)


def run(sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = ()) -> dict[str, int]:
    """Do a sweep's missing work on this machine, and return how many runs are in each state."""
    sweep, opened = _sweep(sweep, overrides), Store(store)
    runs = plan_runs(sweep)
    if unused := unused_settings(sweep, runs):
        warnings.warn(f"no run of this sweep uses {', '.join(unused)}", stacklevel=2)
    order = Order.of(sweep, runs)
    supervisor = Supervisor(order.work, opened)
    if not run_here(supervisor, order) and supervisor.signal:
        raise KeyboardInterrupt
    return survey_status(runs, opened).counts


def _frame(sweep: Sweep, store: str | Path, curves: bool) -> "pd.DataFrame":
    import pandas as pd

    columns, found = rows.tidy(plan_runs(sweep), Store(store).existing(), curves)
    frame = pd.DataFrame([row for row in found if row["score"] is not None], columns=columns)
    for key in columns[columns.index("run") + 1 :]:  # the varied settings, as numbers where they are
        with suppress(ValueError):
            frame[key] = pd.to_numeric(frame[key])
    return frame


def results(sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = ()) -> "pd.DataFrame":
    """One row for each run and split that has been evaluated."""
    return _frame(_sweep(sweep, overrides), store, curves=False)


def curves(sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = ()) -> "pd.DataFrame":
    """One row for each point of each curve that the sweep asks for."""
    return _frame(_sweep(sweep, overrides), store, curves=True)


def metrics(
    sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = (), points: int | None = None
) -> "pd.DataFrame":
    """One row for each record of each run's training log, or for about `points` of each stage's."""
    if points is not None:
        require_whole(2, points=points)
    return training_log.as_frame(plan_runs(_sweep(sweep, overrides)), Store(store).existing(), points)


def load_agent(run: str, store: str | Path = "runs", step: int | None = None, seed: int = 0) -> "Agent":
    """The agent that was evaluated at a run's end, or the one after `step` steps. `seed` decides its draws.

    `run` is a run's name, or a unique part of it.
    """
    from harness.execute import trained

    opened = Store(store).existing()
    return trained.load(find_run(opened, run), opened, step, seed)
