"""The command tune."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import (
    DEFAULT_STORE,
    Overrides,
    StoreDir,
    out,
    rejoin,
    show_table,
    warn_if_shortened,
    warn_of_unused,
)
from harness.cli.working import (
    DryRun,
    PerDevice,
    Plain,
    Slurm,
    Wait,
    chosen_profile,
    study_progress,
    submit,
    wait_while,
    work_here,
)
from harness.execute.local import Order
from harness.execute.slurm.jobs import crash_of
from harness.execute.slurm.launch import script
from harness.execute.status import Activity
from harness.report.table import plural
from harness.store import Store
from harness.store.launches import launches
from harness.tune.file import load_study


def tune(
    study: Annotated[
        str, typer.Argument(metavar="STUDY", help="A study file, or the name of a shipped one.")
    ],
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    out_dir: Annotated[
        Path | None, typer.Option("--out", help="For the results; by default tuning/NAME.")
    ] = None,
    slurm: Slurm = None,
    wait: Wait = False,
    dry_run: DryRun = False,
    runs_per_device: PerDevice = None,
    plain: Plain = False,
) -> None:
    """Search settings with Optuna, here or on Slurm. `trials=N` changes the total."""
    from harness.tune.outputs import best_of, trial_table, write_outputs
    from harness.tune.search import Search

    loaded = load_study(study, rejoin(overrides))
    opened, profile, example = Store(store), chosen_profile(slurm, wait), loaded.runs(loaded.corner)
    warn_of_unused(list(loaded.unused))
    warn_if_shortened(loaded.sweep, example)
    out.print(f"{plural(loaded.trials, 'trial')} of {plural(len(example), 'run')} each.")
    if dry_run:
        out.print(script(profile) if profile else "", end="")
        return
    search = Search(loaded)
    order = Order(search, loaded.sweep, search.baseline, plain, study=f"{search.identity}/{loaded.trials}")

    report = partial(study_progress, search, opened)

    def is_live(activity: Activity) -> bool:
        return any(launch.record["study"] == order.study for launch in activity.launches)

    if profile is None or search.is_finished(opened):
        work_here(order, opened, runs_per_device, report)
    else:
        submit(opened, profile, loaded.sweep, lambda activity: None if is_live(activity) else order)
        if not wait:
            out.print("Run this command again to see the results.")
            return
        wait_while(is_live, opened, report)
        if cause := crash_of(launches(opened)[-1]):
            out.print(f"The study stopped: {cause}", style="red")
    trials = search.trials(opened)
    folder = out_dir or Path("tuning", re.sub(r"[^\w-]", "_", loaded.sweep.name))
    show_table(trial_table(search, opened))
    write_outputs(search, opened, folder)
    if best_of(trials):
        out.print(f"To use the best settings, put 'include: {folder / 'best.yaml'}' in a sweep.")
    out.print(f"To browse the trials: optuna-dashboard {search.folder(opened) / 'journal.log'}")
    raise typer.Exit(0 if best_of(trials) and search.is_finished(opened) else 1)
