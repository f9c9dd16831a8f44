"""The commands run and cancel."""

import shlex
import time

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
    rejoin,
    warn_if_shortened,
    warn_of_unused,
)
from harness.cli.inspecting import show_failures
from harness.cli.progress import summary, with_active_runs
from harness.cli.working import (
    DryRun,
    PerDevice,
    Plain,
    Slurm,
    Wait,
    chosen_profile,
    submit,
    watch_runs,
    work_here,
)
from harness.execute.local import Order
from harness.execute.slurm.launch import job_count, script
from harness.execute.status import Activity, cancel_launches, survey_status
from harness.plan.variations import unused_settings
from harness.report.table import plural
from harness.store import Store
from harness.store.launches import launches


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
    loaded, runs = open_sweep(sweep, overrides)
    opened, profile, began = Store(store), chosen_profile(slurm, wait), time.time()
    warn_of_unused(unused_settings(loaded, runs))
    warn_if_shortened(loaded, runs)
    found = survey_status(runs, opened)
    if found.counts["done"] == len(runs):
        out.print(f"Nothing to do: all {plural(len(runs), 'run')} of {loaded.name} are done.")
        return
    out.print(summary(found))

    def report() -> tuple[float, str]:
        # A local run knows that it is at work, and need not ask Slurm.
        now = survey_status(runs, opened, Activity(launches(opened)[-1:], {}))
        return now.progress, with_active_runs(now)

    def what_is_left(activity: Activity) -> Order | None:
        unfinished = (
            status for status in survey_status(runs, opened, activity).runs if status.state != "done"
        )
        left = [
            status.run for status in unfinished if status.state == "failed" or not activity.covers(status.run)
        ]
        return Order.of(loaded, left, plain) if left else None

    if dry_run:
        if profile and (order := what_is_left(found.activity.known())):
            count = job_count(order.work, opened, profile, found.activity.job_count)
            out.print(f"Would submit {plural(count, 'job')} for {plural(len(order.runs), 'run')}:\n")
            out.print(script(profile))
        return
    if profile is None:
        work_here(Order.of(loaded, runs, plain), opened, runs_per_device, report)
    else:
        submit(opened, profile, loaded, what_is_left)
        if not wait:
            return
        watch_runs(runs, opened)
    found = survey_status(runs, opened)
    out.print(f"{summary(found)} That took {duration(time.time() - began)}.")
    show_failures(found, opened)
    raise typer.Exit(int(found.counts["done"] < len(runs)))


def cancel(sweep: SweepName, overrides: Overrides = None, store: StoreDir = DEFAULT_STORE) -> None:
    """Stop what was started from a sweep or study file with these overrides, and keep its progress."""
    source, activity = shipped.locate(sweep, "sweeps"), Activity.of(Store(store)).known()
    if cancel_launches(activity, source, typed := rejoin(overrides)):
        out.print("Cancelled. Progress is saved; running it again carries on from there.")
        return
    out.print(f"Nothing that was started as {shlex.join([str(source), *typed])} is at work.")
    if others := sorted({shlex.join(launch.arguments) for launch in activity.launches}):
        out.print("These are:", *others, sep="\n  ")
