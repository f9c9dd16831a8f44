"""How far a sweep has come: in a line, run by run, and kept up to date."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from harness.cli.common import duration, out
from harness.execute.status import AtWork, Status
from harness.report.table import plural

Report = Callable[[], tuple[float, str]]  # the share of the work that is done, and some lines about it
MAX_ACTIVE = 20


def summary(found: Status) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in found.counts.items() if count)
    left = f", about {duration(found.seconds_left)} left" if found.seconds_left else ""
    return f"{plural(len(found.runs), 'run')}: {counts}. {found.progress:.0%} of the work is done{left}."


def _doing(work: AtWork) -> str:
    if work.task.stage.is_evaluation:
        return "evaluating"
    if work.position is None or work.per_second is None:
        return "starting"
    unit = "update" if work.task.stage.training.distils else "step"
    recent = "" if work.recent_return is None else f", return {work.recent_return:,.2f}"
    rate = f"{work.per_second:,.{int(work.per_second < 100)}f}"
    return f"{unit} {work.position:,} of {work.task.end:,}{recent}, {rate} {unit}s/s"


def active_runs(found: Status) -> dict[str, dict[str, Any]]:
    return {
        one.run.name: {
            "stage": work.task.stage.name,
            "step": work.position,
            "return": work.recent_return,
            "per_second": work.per_second,
        }
        for one in found.runs
        if (work := one.at_work)
    }


def with_active_runs(found: Status, limit: int | None = MAX_ACTIVE) -> str:
    """The summary, and a line for each run that is at work."""
    active = [(one.run.name, _doing(one.at_work)) for one in found.runs if one.at_work]
    width = max((len(name) for name, _ in active[:limit]), default=0)
    lines = [f"  {name:{width}}  {doing}" for name, doing in active[:limit]]
    if hidden := len(active) - len(lines):
        lines.append(f"  and {hidden:,} more; `harness status --all` lists them")
    return "\n".join([summary(found), *lines])


@contextmanager
def showing_progress(report: Report) -> Iterator[Callable[[], None]]:
    """Yields a function to call often. A terminal gets a live display, and a log some lines now and then."""
    from rich.console import Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    due = time.monotonic() + (0 if out.is_terminal else 15)
    with Live(console=out, transient=True, auto_refresh=False) if out.is_terminal else nullcontext() as live:

        def tick() -> None:
            nonlocal due
            if (began := time.monotonic()) < due:
                return
            share, text = report()
            if live:
                live.update(Group(Text(text), ProgressBar(1, share, width=40)), refresh=True)
            else:
                print(text, flush=True)
            due = time.monotonic() + max(1 if live else 30, 20 * (time.monotonic() - began))

        yield tick
