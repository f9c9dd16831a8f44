"""`harness doctor --slurm`: one short job makes the checks on a compute node."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.doctor import CHECKS, Absent, examine
from harness.errors import StageError
from harness.execute.machine import gpu_problem, usable_cores, usable_memory
from harness.execute.slurm import commands, submitting
from harness.execute.slurm.commands import NEVER_STARTS_HINT, Job, SlurmError
from harness.execute.slurm.jobs import crash_of, profile_in_job
from harness.execute.slurm.launch import freeze_code, slurm_record
from harness.execute.slurm.profile import Profile
from harness.execute.slurm.script import write_script
from harness.store import Store, files, locks
from harness.store.launches import Launch

JOB_MINUTES = 10


def _check_the_node(path: str) -> None:
    """The body of the job."""
    launch = Launch(Path(path))
    profile = profile_in_job(launch)

    def node(store: Store) -> str:
        return f"{os.environ['SLURMD_NODENAME']}: {usable_cores()} cores, {usable_memory() / 1e9:.0f} GB"

    def gpu(store: Store) -> str:
        if not profile.wants_gpu:
            raise Absent("the profile asks for none")
        if problem := gpu_problem(is_required=True):
            raise StageError(problem)
        return CHECKS["GPU"](store)

    def lock(store: Store) -> str:
        with locks.lock(launch.path / "lock") as held:
            if held:
                raise StageError("this node took a lock that the login node holds; compare their clocks")
        return "this node sees the login node's locks"

    def submit(store: Store) -> str:
        try:
            submitting.sbatch(launch, profile, "--test-only")
        except SlurmError as error:
            raise Absent(f"jobs cannot submit more jobs, so a sweep may use fewer GPUs ({error})") from None
        return "jobs may submit more jobs"

    usual = {name: check for name, check in CHECKS.items() if name not in ("Slurm", "LaTeX")}
    checks = {"Node": node} | usual | {"GPU": gpu, "Locks": lock, "Submit": submit}
    files.write_json(launch.path / "findings.json", list(examine(checks, Store(launch.path.parents[1]))))


def _queued_job(launch: Launch) -> Job | None:
    job = next(iter(commands.queue([launch]).get(launch, ())), None)
    if job and job.can_never_start:
        raise SlurmError(f"the job can never start ({job.reason}); {NEVER_STARTS_HINT}")
    return job


def _findings(launch: Launch, say: Callable[[str], None]) -> list[tuple[str, str, str]]:
    said, pause = "", 1.0
    while job := _queued_job(launch):
        if said != (state := f"Job {job.id} is {job.state.lower()}."):
            say(said := state)
        time.sleep(pause := min(pause * 1.1, 15))
    if not (found := files.read_json(launch.path / "findings.json")):
        raise SlurmError(crash_of(launch) or f"the job left no findings; do the nodes see {launch.path}?")
    return found


def examine_on_slurm(
    store: Store, profile: Profile, say: Callable[[str], None]
) -> Iterator[tuple[str, str, str]]:
    store.create()
    launch = Launch.create(
        store, {"source": "doctor", "study": None} | slurm_record(profile, freeze_code(store))
    )
    with launch.hold():
        write_script(launch, profile, _check_the_node)
        try:
            [job] = submitting.submit(launch, profile, 1)
            _queued_job(launch)
            yield "ok", "Profile", "Slurm accepts it"
            with suppress(SlurmError):  # a short job starts sooner, but only the real one shows a limit
                where = commands.cluster_flags(profile.clusters)
                commands.call("scontrol", *where, "update", f"jobid={job}", f"timelimit={JOB_MINUTES}")
            yield from _findings(launch, say)
        except SlurmError as error:
            yield "BROKEN", "Slurm", str(error)
        finally:
            launch.end("finished")
            if shutil.which("scancel"):
                commands.cancel(launch)
