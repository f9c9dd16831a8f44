"""What the commands do, for use from Python."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness.execute.local import Order, run_here
from harness.execute.status import survey_status
from harness.execute.supervisor import Supervisor
from harness.plan.runs import plan_runs
from harness.plan.variations import unused_settings
from harness.report import rows
from harness.store import Store
from harness.sweep.file import Sweep, load_sweep

if TYPE_CHECKING:
    import pandas as pd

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
