"""Commands that bring results out: results, report and play."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import (
    DEFAULT_STORE,
    Overrides,
    RunName,
    StoreDir,
    SweepName,
    err,
    open_sweep,
    out,
    rejoin,
    show_table,
)
from harness.errors import InputError
from harness.report import rows
from harness.report.table import plural
from harness.store import Store
from harness.store.launches import find_run
from harness.sweep.file import load_sweep


def results(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    curves: Annotated[
        bool, typer.Option("--curves", help="One row per point of each curve instead.")
    ] = False,
) -> None:
    """Print the scores as CSV, one row per run and split."""
    runs, opened = open_sweep(sweep, overrides)[1], Store(store).existing()
    columns, found = rows.tidy(runs, opened, curves)
    lacking: set[str] = set()

    def noting_gaps() -> Iterator[rows.Row]:
        for row in found:
            if row["score"] is None:
                lacking.add(row["run"])
            yield row

    rows.write_csv(noting_gaps(), columns, sys.stdout)
    if lacking:
        err.print(f"warning: {len(lacking):,} of {plural(len(runs), 'run')} lack scores in {opened.root}")


def report(
    sweep: Annotated[
        str, typer.Argument(metavar="[SWEEP]", help="By default the paper.", show_default=False)
    ] = "",
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    out_dir: Annotated[Path, typer.Option("--out", help="The folder to write.")] = Path("report"),
    published: Annotated[bool, typer.Option("--published", help="Use the published numbers.")] = False,
    csv: Annotated[
        Path | None, typer.Option("--results", help="Use a CSV file as `results` writes it.")
    ] = None,
) -> None:
    """Write tables (LaTeX, Markdown, CSV), figures (PDF, PNG), paper.tex and index.html."""
    from harness.report import sources

    if published and csv:
        raise InputError("give --published or --results, not both: published and measured numbers stay apart")
    if "=" in sweep and not Path(sweep).exists():
        sweep, overrides = "", [sweep, *(overrides or ())]
    if published:
        made = sources.of_the_published(load_sweep(sweep or "paper", rejoin(overrides)))
    elif csv:
        made = sources.of_a_file(csv, load_sweep(sweep or "paper", rejoin(overrides)), is_alone=not sweep)
    else:
        made = sources.of_a_store(*open_sweep(sweep or "paper", overrides), Store(store).existing())
    tables, figures = made.write(out_dir)
    if tables:
        show_table(tables[0])
    out.print(made.origin)
    drawn = sum(figure.width > 0 for figure in figures)
    out.print(f"Wrote {plural(len(tables), 'table')} and {plural(drawn, 'figure')}: {out_dir / 'index.html'}")


def play(
    run: RunName,
    store: StoreDir = DEFAULT_STORE,
    out_file: Annotated[
        Path | None, typer.Option("--out", help="The GIF to write; by default RUN.gif.")
    ] = None,
    frames: Annotated[int, typer.Option(min=1, max=5000, help="The most frames to show.")] = 300,
) -> None:
    """Write a GIF of a finished run's agent on each split, side by side."""
    opened = Store(store).existing()
    record = find_run(opened, run)
    from harness.execute.film import write_gif

    write_gif(record, opened, path := out_file or Path(f"{record['name']}.gif"), frames)
    out.print(f"Wrote {path}")
