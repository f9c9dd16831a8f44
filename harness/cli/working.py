"""Starting work here or on Slurm and watching it, as `run` and `tune` both do."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import out
from harness.cli.progress import Report, showing_progress, with_active_runs
from harness.errors import InputError, StageError
from harness.execute.local import Order, run_here
from harness.execute.slurm.launch import launch_on_slurm, outdated
from harness.execute.slurm.profile import Profile, load_profile
from harness.execute.status import Activity, survey_status
from harness.execute.supervisor import Supervisor
from harness.report.table import plural
from harness.stages.runs import Run
from harness.store import Store, locks
from harness.sweep.file import Sweep

if TYPE_CHECKING:
    from harness.tune.search import Search

Slurm = Annotated[
    str | None, typer.Option(metavar="PROFILE", help="Submit to Slurm with this profile, and return.")
]
Wait = Annotated[bool, typer.Option("--wait", help="With --slurm: stay until the work ends.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be started, and start nothing.")]
PerDevice = Annotated[
    int | None, typer.Option(min=1, help="Stages at a time on each GPU, or on the CPU, here.")
]
Plain = Annotated[bool, typer.Option("--plain", help="Use fp32, with no compiling and no CUDA graphs.")]


def chosen_profile(slurm: str | None, wait: bool) -> Profile | None:
    if wait and not slurm:
        raise InputError("--wait goes with --slurm; a local run always stays")
    return load_profile(slurm) if slurm else None


def work_here(order: Order, store: Store, runs_per_device: int | None, report: Report) -> None:
    supervisor = Supervisor(order.work, store, runs_per_device, order.plain)
    with showing_progress(report) as tick:
        finished = run_here(supervisor, order, tick)
    if not finished:
        out.print("Stopped. Progress is saved; the same command carries on from here.")
        raise typer.Exit(128 + supervisor.signal if supervisor.signal else 1)


def submit(
    store: Store, profile: Profile, sweep: Sweep, what_is_left: Callable[[Activity], Order | None]
) -> None:
    store.create()
    with locks.lock(store.root / "submitting", wait=True):  # so that two commands cannot both find it missing
        found = Activity.of(store).known()
        replacing = outdated(found.launches, [str(sweep.path), *sweep.overrides], profile)
        activity = found.without(replacing)
        if (order := what_is_left(activity)) is None:
            if activity.stuck and what_is_left(activity.without(activity.stuck)):
                raise StageError(activity.why_stuck())
            out.print("Nothing to submit: all of it is done or on its way.")
            return
        launch, ids = launch_on_slurm(order, store, profile, activity.job_count, replacing)
    arrays = ", ".join(dict.fromkeys(name.partition("_")[0] for name in ids))
    out.print(f"Submitted {plural(len(ids), 'job')} ({arrays}). Their logs are in {launch.path / 'slurm'}.")
    if replaced := found.job_count - activity.job_count:
        out.print(f"They replace {plural(replaced, 'waiting job')} with another profile.")
    if launch in (activity := Activity.of(store)).stuck:
        raise StageError(activity.why_stuck())


def wait_while(is_live: Callable[[Activity], bool], store: Store, report: Report) -> None:
    pause = 1.0
    with showing_progress(report) as tick:
        while (activity := Activity.of(store)).problem or is_live(activity):
            if activity.stuck and not is_live(activity.without(activity.stuck)):
                raise StageError(activity.why_stuck())
            tick()
            longest = 30 if activity.jobs else 2  # the controller is spared more than a disk
            time.sleep(pause := min(pause * 1.05, longest))


def watch_runs(runs: list[Run], store: Store) -> None:
    """Until none is promised or still saving. Slurm is asked once for each round of `wait_while`."""
    latest, left = Activity([], {}), runs

    def is_live(activity: Activity) -> bool:
        nonlocal latest
        latest = activity
        return any(map(activity.covers, left)) or survey_status(left, store, activity).counts["running"] > 0

    def report() -> tuple[float, str]:
        nonlocal left
        found = survey_status(runs, store, latest)
        left = [one.run for one in found.runs if one.state != "done"]
        return found.progress, with_active_runs(found)

    wait_while(is_live, store, report)


def study_progress(search: "Search", store: Store) -> tuple[float, str]:
    ended, total = sum(trial.state != "running" for trial in search.trials(store)), search.study.trials
    return ended / total, f"{ended} of {plural(total, 'trial')} have ended."
