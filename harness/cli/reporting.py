"""Commands that bring results out: results, report, play and tensorboard."""

import sys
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
from harness.plan.runs import plan_runs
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
    runs, opened = open_sweep(sweep, overrides)[1], Store(store)
    read, columns = (
        (rows.curve_rows, rows.CURVE_COLUMNS) if curves else (rows.result_rows, rows.RESULT_COLUMNS)
    )
    found = [list(read(run, opened)) for run in runs]
    rows.write_csv((row for own in found for row in own), columns, sys.stdout)
    if not curves and (
        lacking := sum(len(own) < len(run.finals) for run, own in zip(runs, found, strict=True))
    ):
        err.print(f"warning: {lacking:,} of {plural(len(runs), 'run')} lack scores in {opened.root}")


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
    from harness.report.build import Report
    from harness.report.dataset import Dataset
    from harness.report.declaration import load_declaration
    from harness.report.overview import overview
    from harness.report.spreadsheet import read_results

    if published and csv:
        raise InputError("give --published or --results, not both: published and measured numbers stay apart")
    if "=" in sweep and not Path(sweep).exists():
        sweep, overrides = "", [sweep, *(overrides or ())]
    loaded = load_sweep(sweep or "paper", rejoin(overrides))
    catalog = loaded.catalog
    declarations = sorted(
        (load_declaration(path, catalog) for path in loaded.reports),
        key=lambda d: (d.number is None, d.number),
    )
    if published:
        data, origin = None, "Every number here is published, and none was measured with this harness."
        if not declarations:
            raise InputError(
                f"{loaded.name} declares no table that has published numbers; try the sweep 'paper'"
            )
    elif csv:
        data, origin = (
            Dataset.from_rows(read_results(csv, catalog), catalog),
            f"From the scores in {csv.name}.",
        )
        if (
            not sweep and len(data.configs) <= 200
        ):  # the paper's tables have no place for a user's own methods
            declarations += overview(data, "overview_")
    else:
        data = Dataset.from_store(plan_runs(loaded), Store(store), catalog)
        seeds = [seed for config in data.configs for seed in config.seeds.values()]
        done = sum(len(seed.scores) >= len(seed.run.finals) for seed in seeds if seed.run)
        origin = f"Measured: {done:,} of {plural(len(seeds), 'run')} have their scores."
    if data and not declarations:
        declarations = overview(data)
    tables, figures = Report(loaded.name, origin, declarations, data, catalog, out_dir).write()
    if tables:
        show_table(tables[0])
    out.print(origin)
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
    opened = Store(store)
    record = find_run(opened, run)
    from harness.learn.film import write_gif

    write_gif(record, opened, path := out_file or Path(f"{record['name']}.gif"), frames)
    out.print(f"Wrote {path}")


def tensorboard(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    out_dir: Annotated[Path, typer.Option("--out", help="The folder to write.")] = Path("tensorboard"),
) -> None:
    """Export the training metrics and curves so far for TensorBoard."""
    runs, opened = open_sweep(sweep, overrides)[1], Store(store)
    try:
        from harness.report.tensorboard import export
    except ImportError:
        raise InputError(
            "TensorBoard is an optional extra; install it with: pip install tensorboard"
        ) from None
    count = sum(export(run, opened, out_dir / run.name) for run in runs)
    out.print(f"Exported {plural(count, 'run')}. View them with: tensorboard --logdir {out_dir}")
