"""Arguments and output that several commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness import shipped
from harness.benchmarks import GAMES, is_shortened
from harness.plan.runs import plan_runs
from harness.plan.variations import unused_settings
from harness.report import table as report_table
from harness.report.formats import plain_cell
from harness.report.labels import plain
from harness.stages.runs import Run
from harness.sweep.file import Sweep, load_sweep

SweepName = Annotated[
    str, typer.Argument(metavar="SWEEP", help="A sweep file, or the name of a shipped one.")
]
RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's name from `status`, or a unique part of it.")
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as game=heist steps=1M.")
]
StoreDir = Annotated[Path, typer.Option("--store", help="The folder that holds all results.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DEFAULT_STORE = Path("runs")

out = Console(markup=False, highlight=False, soft_wrap=True, emoji=False)
err = Console(markup=False, highlight=False, soft_wrap=True, emoji=False, stderr=True)


def rejoin(overrides: list[str] | None) -> list[str]:
    """The shell splits `seed=[0, 1]` in two."""
    joined: list[str] = []
    for word in overrides or ():
        if joined and (
            joined[-1].count("[") > joined[-1].count("]") or (joined[-1].endswith(",") and "=" not in word)
        ):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def open_sweep(name: str, overrides: list[str] | None) -> tuple[Sweep, list[Run]]:
    sweep = load_sweep(name, rejoin(overrides))
    unused_settings(sweep, runs := plan_runs(sweep))  # which refuses an axis that does nothing
    return sweep, runs


def warn_of_unused(keys: list[str]) -> None:
    if keys:
        err.print(f"warning: no run of this sweep uses {', '.join(keys)}")


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def size(count: float) -> str:
    unit, scale = next(
        (pair for pair in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if count >= pair[1]), ("kB", 1e3)
    )
    return f"{count / scale:.1f} {unit}"


def show_grid(heads: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, head in enumerate(heads):
        grid.add_column(Text(head), justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(str(cell)) for cell in row))
    # A pipe has no width, and a run's name must stay in one piece to be copied.
    Console(width=None if out.is_terminal else 250).print(grid)


def show_table(table: report_table.Table) -> None:
    out.print(plain(table.title), style="bold")
    rows = [
        [*map(plain, labels), *(Text(plain_cell(cell), "bold" if cell.best else "") for cell in line.cells)]
        for labels, line in zip(table.shown_labels(), table.lines, strict=True)
    ]
    show_grid([*table.label_heads, *map(plain, table.heads)], rows, len(table.label_heads))
    out.print(" ".join(map(plain, table.notes)), style="dim")


def warn_if_shortened(sweep: Sweep, runs: list[Run]) -> None:
    """Only of the papers' experiments. A user's own may have any budget."""
    if not any(map(shipped.is_ours, [sweep.path, *sweep.reports])):
        return
    if longest := max(
        (run for run in runs if is_shortened(run.game, run.steps)), key=lambda run: run.steps, default=None
    ):
        budget = f"{longest.steps:,} {GAMES[longest.game].step_unit}"
        out.print(f"This is a miniature, with runs of at most {budget}: its scores reproduce nothing.")
