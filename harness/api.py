"""What the commands do, for use from Python."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from harness.execute.local import Order, run_here
from harness.execute.status import survey_status
from harness.execute.supervisor import Supervisor
from harness.plan.runs import plan_runs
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
    order = Order.of(sweep, runs)
    supervisor = Supervisor(order.work, opened)
    if not run_here(supervisor, order) and supervisor.signal:
        raise KeyboardInterrupt
    return survey_status(runs, opened).counts


def results(sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = ()) -> "pd.DataFrame":
    """One row for each run and split that has been evaluated."""
    import pandas as pd

    runs, opened = plan_runs(_sweep(sweep, overrides)), Store(store)
    return pd.DataFrame(
        [row for run in runs for row in rows.result_rows(run, opened)], columns=rows.RESULT_COLUMNS
    )


def curves(sweep: Source, store: str | Path = "runs", overrides: Iterable[str] = ()) -> "pd.DataFrame":
    """One row for each point of each curve that the sweep asks for."""
    import pandas as pd

    runs, opened = plan_runs(_sweep(sweep, overrides)), Store(store)
    return pd.DataFrame(
        [row for run in runs for row in rows.curve_rows(run, opened)], columns=rows.CURVE_COLUMNS
    )
