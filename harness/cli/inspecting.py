"""Commands that look and change nothing: plan, status and logs."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Annotated

import typer

from harness.cli.common import (
    DEFAULT_STORE,
    AsJson,
    Overrides,
    RunName,
    StoreDir,
    SweepName,
    duration,
    err,
    open_sweep,
    out,
    rejoin,
    show_grid,
    show_table,
    size,
    warn_if_shortened,
    warn_of_unused,
)
from harness.cli.progress import MAX_ACTIVE, active_runs, with_active_runs
from harness.cli.working import study_progress, wait_while, watch_runs
from harness.errors import InputError
from harness.execute.pool import MAX_TASKS_PER_GPU
from harness.execute.status import STATES, Activity, RunStatus, Status, survey_status
from harness.plan.summary import summarise
from harness.plan.variations import unused_settings, varied_settings
from harness.report.table import plural
from harness.store import Store
from harness.store.launches import find_run
from harness.sweep.catalog import Catalog
from harness.sweep.file import load_sweep
from harness.sweep.manual import listed_settings
from harness.tune.file import is_study, load_study

MAX_LISTED = 40


def plan(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    as_json: AsJson = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Add the wall time on this many jobs of one GPU each.")
    ] = None,
) -> None:
    """Show a sweep's runs, what they share, and the steps, hours and disk still needed."""
    loaded, runs = open_sweep(sweep, overrides)
    plan, unused = summarise(runs, Store(store), jobs, MAX_TASKS_PER_GPU), unused_settings(loaded, runs)
    if as_json:
        print(json.dumps({"name": loaded.name} | asdict(plan) | {"unused_settings": unused}, indent=2))
        return
    rows = [
        (f"Runs on {name}", f"{own.runs:,}, with {own.env_steps:,} {own.step_unit} left")
        for name, own in plan.benchmarks.items()
    ]
    rows += [
        ("Runs done", f"{plan.runs_done:,}"),
        ("Training stages", f"{plan.stages:,}: {plan.shared_stages:,} shared, {plan.stages_left:,} left"),
        ("Steps without sharing", f"{plan.env_steps_unshared:,}"),
        ("Evaluations left", f"{plan.evaluations_left:,}"),
    ]
    for name, hours in plan.hours.items():
        source = ", at this store's rates" if name in plan.measured_devices else ""
        rows.append((f"Time on {name}", f"about {duration(3600 * hours)}{source}"))
    for name, hours in plan.wall_hours.items():
        rows.append((f"Wall time on {plural(jobs or 1, 'job')} of {name}", f"about {duration(3600 * hours)}"))
    rows.append(("Disk", f"about {size(plan.disk_bytes)} more"))
    show_grid([loaded.name, ""], rows, left=2)
    out.print(
        "The times on an H100 are rough figures, and have not been measured with this code.", style="dim"
    )
    warn_of_unused(unused)
    warn_if_shortened(loaded, runs)


def show_failures(found: Status, store: Store) -> None:
    failed = [status for status in found.runs if status.state == "failed"]
    for status in failed[:MAX_LISTED]:
        out.print(f"{status.run.name} failed: {status.cause}", style="red")
    if failed:
        out.print(f"See `harness logs {failed[0].run.name} --store {store.root}`. Running again retries it.")


def _show_jobs(activity: Activity) -> None:
    if activity.problem:
        err.print(f"warning: queued runs show as missing, because {activity.problem}")
    if activity.stuck:
        err.print(f"warning: {activity.why_stuck()}")
    states = Counter(
        f"pending ({job.reason})" if job.state == "PENDING" else job.state.lower()
        for jobs in activity.jobs.values()
        for job in jobs
    )
    if states:
        out.print(
            "Slurm jobs of this store: " + ", ".join(f"{count} {state}" for state, count in states.items())
        )


def status(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    as_json: AsJson = False,
    every_run: Annotated[bool, typer.Option("--all", help="List each run, however many there are.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date until the work ends.")] = False,
) -> None:
    """Show which runs are done, running, queued, failed or missing."""
    opened = Store(store)
    if watch and as_json:
        raise InputError("give --watch or --json, not both")
    if is_study(sweep):
        _study_status(sweep, overrides, opened, as_json, watch)
        return
    runs = open_sweep(sweep, overrides)[1]
    if watch:
        watch_runs(runs, opened)
    found = survey_status(runs, opened)
    if as_json:
        failures = {status.run.name: status.cause for status in found.runs if status.cause}
        facts = {
            "runs": len(found.runs),
            **found.counts,
            "progress": found.progress,
            "seconds_left": found.seconds_left,
        }
        facts |= {"slurm_jobs": found.activity.job_count, "queue_known": found.activity.problem is None}
        print(json.dumps({**facts, "failures": failures, "active": active_runs(found)}, indent=2))
        return
    if every_run or len(found.runs) <= MAX_LISTED:
        keys = varied_settings(one.run for one in found.runs)
        listed = ([s.run.name, *map(s.run.value_of, keys), s.state, f"{s.progress:.0%}"] for s in found.runs)
        show_grid(["Run", *keys, "State", "Progress"], listed, 2 + len(keys))
    else:
        groups: dict[str, list[RunStatus]] = defaultdict(list)
        for one in found.runs:
            groups[one.run.method].append(one)
        rows = (
            [method, *(sum(s.state == state for s in group) or "" for state in STATES)]
            for method, group in groups.items()
        )
        show_grid(["Method", *STATES], rows)
    out.print(with_active_runs(found, None if every_run else MAX_ACTIVE))
    _show_jobs(found.activity)
    show_failures(found, opened)


def _study_status(name: str, overrides: list[str] | None, store: Store, as_json: bool, watch: bool) -> None:
    from harness.tune.outputs import trial_table
    from harness.tune.search import Search

    search = Search(load_study(name, rejoin(overrides)))
    if watch:
        wait_while(
            lambda now: bool(now.from_source(search.study.sweep.path)),
            store,
            lambda: study_progress(search, store),
        )
    activity = Activity.of(store)
    trials, is_live = search.trials(store), bool(activity.from_source(search.study.sweep.path))
    if as_json:
        states = Counter(trial.state for trial in trials)
        counts = dict.fromkeys(STATES, 0) | {
            "done": states["complete"] + states["pruned"],
            "failed": states["failed"],
        }
        counts["running"] = states["running"] * is_live
        counts["queued" if is_live else "missing"] = max(0, search.study.trials - sum(counts.values()))
        print(json.dumps(counts | {"slurm_jobs": activity.job_count}, indent=2))
        return
    show_table(trial_table(search, store))
    if not (is_live or search.is_finished(store)):
        out.print(f"Nothing is working on this study; `harness tune {name}` carries on with it.")
    _show_jobs(activity)


def logs(run: RunName, store: StoreDir = DEFAULT_STORE) -> None:
    """Print the log of each of a run's stages, with its latest metrics."""
    opened = Store(store)
    record = find_run(opened, run)
    stages = [(name, f"to {end:,}") for name, end in record["stages"]]
    stages += [(name, split) for split, name, _ in record["finals"]]
    stages += [(name, f"curve of {split}") for split, name, _ in record["curves"]]
    out.print(record["name"], style="bold")
    for name, purpose in stages:
        folder = opened.stage(name)
        out.print(f"\n{folder.path} ({purpose})", style="bold")
        out.print(folder.read_log().rstrip() or "not started")
        for metrics in folder.metrics()[-3:]:
            shown = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in metrics.items() if k != "time"}
            out.print("  " + " ".join(f"{name}={value}" for name, value in shown.items()))


def settings(
    word: Annotated[str, typer.Argument(metavar="[WORD]", help="Show only those that mention it.")] = "",
    sweep: Annotated[
        str | None, typer.Option("--sweep", help="Add the settings of this sweep's plug-ins.")
    ] = None,
) -> None:
    """List each setting with its default and meaning."""
    if not (rows := listed_settings(load_sweep(sweep).catalog if sweep else Catalog(), word)):
        raise InputError(f"no setting mentions '{word}'")
    show_grid(["Setting", "Default", "Meaning"], rows, left=3)
