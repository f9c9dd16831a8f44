"""Commands that start and stop work: run, tune and cancel."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness import shipped
from harness.cli.common import (
    DEFAULT_STORE,
    Overrides,
    StoreDir,
    SweepName,
    duration,
    open_sweep,
    out,
    plural,
    rejoin,
    show_table,
    warn_if_shortened,
)
from harness.cli.inspecting import show_failures, summary
from harness.errors import InputError
from harness.execute import status as statuses
from harness.execute.local import open_launch, run_here
from harness.execute.slurm import jobs
from harness.execute.slurm.launch import job_count, launch_on_slurm, script
from harness.execute.slurm.profile import Profile, load_profile
from harness.execute.status import Activity, survey_status
from harness.execute.supervisor import Runs, Supervisor, Work
from harness.plan.stages import Run
from harness.store import Store, files
from harness.store.launches import launches
from harness.sweep.file import Sweep

Slurm = Annotated[
    str | None, typer.Option(metavar="PROFILE", help="Submit to Slurm with this profile, and return.")
]
Wait = Annotated[bool, typer.Option("--wait", help="With --slurm: stay until the work ends.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be started, and start nothing.")]
PerDevice = Annotated[
    int | None, typer.Option(min=1, help="Stages at a time on each GPU, or on the CPU, here.")
]
Plain = Annotated[bool, typer.Option("--plain", help="Use fp32, with no compiling and no CUDA graphs.")]
Report = Callable[[], tuple[float, str]]  # the share of the work that is done, and a line about it


@contextmanager
def _progress(report: Report) -> Iterator[Callable[[], None]]:
    """Yields a function to call often. A terminal gets a live bar, and a log a line now and then."""
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        line, due = bar.add_task("starting", total=1), time.monotonic() + (0 if out.is_terminal else 15)

        def tick() -> None:
            nonlocal due
            if (began := time.monotonic()) < due:
                return
            share, text = report()
            bar.update(line, completed=share, description=text)
            if not out.is_terminal:
                print(text, flush=True)
            due = time.monotonic() + max(1 if out.is_terminal else 30, 20 * (time.monotonic() - began))

        yield tick


def _work_here(supervisor: Supervisor, sweep: Sweep, runs: list[Run], report: Report) -> None:
    with _progress(report) as tick:
        finished = run_here(supervisor, open_launch(supervisor.store, sweep.path, sweep.catalog, runs), tick)
    if not finished:
        out.print("Stopped. Progress is saved; the same command carries on from here.")
        raise typer.Exit(128 + supervisor.signal if supervisor.signal else 1)


def _known_activity(store: Store) -> Activity:
    if (activity := Activity.of(store)).problem:
        raise activity.problem
    return activity


def _submit(
    work: Work, sweep: Sweep, runs: list[Run], store: Store, profile: Profile, plain: bool, **record: object
) -> None:
    opener = partial(open_launch, store, sweep.path, sweep.catalog, runs, **record)
    launch, ids = launch_on_slurm(work, store, profile, _known_activity(store).job_count, plain, opener)
    arrays = ", ".join(dict.fromkeys(name.partition("_")[0] for name in ids))
    out.print(f"Submitted {plural(len(ids), 'job')} ({arrays}). Their logs are in {launch.path / 'slurm'}.")


def _wait(store: Store, is_over: Callable[[Activity], bool], report: Report) -> None:
    pause = 1.0
    with _progress(report) as tick:
        while (activity := Activity.of(store)).problem or not is_over(activity):
            tick()
            time.sleep(pause := min(pause * 1.05, 30))


def _profile(slurm: str | None, wait: bool) -> Profile | None:
    if wait and not slurm:
        raise InputError("--wait goes with --slurm; a local run always stays")
    return load_profile(slurm) if slurm else None


def run(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    slurm: Slurm = None,
    wait: Wait = False,
    dry_run: DryRun = False,
    runs_per_device: PerDevice = None,
    plain: Plain = False,
) -> None:
    """Do a sweep's missing work, here or on Slurm."""
    (loaded, runs), opened, profile, began = (
        open_sweep(sweep, overrides),
        Store(store),
        _profile(slurm, wait),
        time.time(),
    )
    warn_if_shortened(runs)
    found = survey_status(runs, opened)
    if found.counts["done"] == len(runs):
        out.print(f"Nothing to do: all {plural(len(runs), 'run')} of {loaded.name} are done.")
        return
    out.print(summary(found))

    def report() -> tuple[float, str]:
        now = survey_status(runs, opened, None if profile else Activity(launches(opened)[-1:], {}))
        return now.progress, summary(now)

    def unsubmitted() -> list[Run]:
        activity = _known_activity(opened)
        goals, states = activity.goals(), survey_status(runs, opened, activity).runs
        return [
            s.run for s in states if s.state == "failed" or (s.state != "done" and s.run.goal not in goals)
        ]

    if dry_run:
        if profile and (wanted := unsubmitted()):
            count = job_count(Runs(wanted), opened, profile, found.activity.job_count)
            out.print(
                f"Would submit {plural(count, 'job')} for {plural(len(wanted), 'run')}, with this script:\n"
            )
            out.print(script(profile))
        return
    if profile is None:
        _work_here(Supervisor(Runs(runs), opened, runs_per_device, plain), loaded, runs, report)
    else:
        opened.create()
        with files.lock(opened.root / "submitting", wait=True):
            if wanted := unsubmitted():
                _submit(Runs(wanted), loaded, wanted, opened, profile, plain)
            else:
                out.print("Nothing to submit: every run is done or on its way.")
        if not wait:
            return
        goals = {run.goal for run in runs}
        _wait(opened, lambda activity: goals.isdisjoint(activity.goals()), report)
    found = survey_status(runs, opened)
    out.print(f"{summary(found)} That took {duration(time.time() - began)}.")
    show_failures(found, opened)
    raise typer.Exit(int(found.counts["done"] < len(runs)))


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
    from harness.tune.file import load_study
    from harness.tune.outputs import best_of, trial_table, write_outputs
    from harness.tune.search import Search

    loaded, opened, profile = load_study(study, rejoin(overrides)), Store(store), _profile(slurm, wait)
    search, sweep, example = Search(loaded), loaded.sweep, loaded.runs(loaded.corner)
    warn_if_shortened(example)
    out.print(f"{plural(loaded.trials, 'trial')} of {plural(len(example), 'run')} each.")
    if dry_run:
        out.print(script(profile) if profile else "", end="")
        return

    def report() -> tuple[float, str]:
        ended = sum(trial.state != "running" for trial in search.trials(opened))
        return ended / loaded.trials, f"{ended} of {plural(loaded.trials, 'trial')} have ended."

    def is_live(activity: Activity) -> bool:
        return any(
            launch.record.get("study") == [search.identity, loaded.trials] for launch in activity.launches
        )

    opened.create()
    if profile is None or search.is_finished(opened):
        _work_here(Supervisor(search, opened, runs_per_device, plain), sweep, search.baseline, report)
    else:
        with files.lock(opened.root / "submitting", wait=True):
            if is_live(_known_activity(opened)):
                out.print("Nothing to submit: the study is under way.")
            else:
                _submit(
                    search,
                    sweep,
                    search.baseline,
                    opened,
                    profile,
                    plain,
                    study=[search.identity, loaded.trials],
                )
        if not wait:
            out.print("Run this command again to see the results.")
            return
        _wait(opened, lambda activity: not is_live(activity), report)
        if cause := jobs.crash_of(launches(opened)[-1]):
            out.print(f"The study stopped: {cause}", style="red")
    trials, folder = search.trials(opened), out_dir or Path("tuning", re.sub(r"[^\w-]", "_", sweep.name))
    write_outputs(loaded, trials, folder)
    show_table(trial_table(loaded, trials))
    if best_of(trials):
        out.print(f"To use the best settings, put 'include: {folder / 'best.yaml'}' in a sweep.")
    out.print(f"To browse the trials: optuna-dashboard {search.folder(opened) / 'journal.log'}")
    raise typer.Exit(int(not (best_of(trials) and search.is_finished(opened))))


def cancel(sweep: SweepName, overrides: Overrides = None, store: StoreDir = DEFAULT_STORE) -> None:
    """Stop all the work started from a sweep or study file, and keep its progress."""
    opened = Store(store)
    if statuses.cancel(opened, shipped.locate(sweep, "sweeps")):
        out.print("Cancelled. Progress is saved; running it again carries on from there.")
        return
    others = sorted({launch.record["source"] for launch in Activity.of(opened).launches})
    out.print(f"Nothing started from {sweep} is at work." + f" At work: {', '.join(others)}." * bool(others))
