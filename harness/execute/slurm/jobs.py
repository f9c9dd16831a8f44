"""Submitting a launch's jobs, and what each of them does."""

import math
import os
import pickle
import re
import shlex
import signal
import sys
import time
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from harness.execute.slurm import commands
from harness.execute.slurm.commands import SlurmError
from harness.execute.slurm.profile import Profile
from harness.execute.supervisor import Supervisor, can_start
from harness.plan import costs
from harness.plan.tasks import Task
from harness.store import Store, files
from harness.store.folder import MAX_ATTEMPTS
from harness.store.launches import Launch, launches

if TYPE_CHECKING:
    import submitit

EVALUATIONS_PER_SLOT = 20
TOP_UP_SECONDS = float(os.environ.get("HARNESS_TOP_UP_SECONDS", 60))
_TOO_MANY = re.compile(r"job array|submit.*limit|limit.*submit|MaxSubmit|temporarily", re.IGNORECASE)


def jobs_worth(tasks: list[Task], store: Store, profile: Profile) -> float:
    """How many jobs the tasks that could start now would keep busy."""
    free = (
        task for task in tasks if can_start(task, store) and not store.stage(task.stage.name).is_claimed()
    )
    enough = islice(free, profile.max_jobs * profile.slots * EVALUATIONS_PER_SLOT)
    return sum(1 / EVALUATIONS_PER_SLOT if task.stage.is_evaluation else 1 for task in enough) / profile.slots


def _setup(launch: Launch, profile: Profile) -> list[str]:
    """Shell lines around the site's own. Slurm does not requeue a job that crashes, so its script does."""
    folder = shlex.quote(str(launch.path))
    crashes = f'{folder}/crashes-"$SLURM_JOB_ID"'
    return [
        "retry() {",
        "    status=$?",
        "    [ $status = 0 ] && return",
        f"    echo $status >>{crashes}",
        f'    [ "$(wc -l <{crashes})" -lt {MAX_ATTEMPTS} ] && scontrol requeue "$SLURM_JOB_ID" && return',
        f"    touch {folder}/gave-up",
        "}",
        "trap retry EXIT",
        "trap 'trap - EXIT; exit 143' TERM",
        *profile.setup,
        f"cd {shlex.quote(launch.record['code'])} || exit",  # Python looks here first
    ]


def executor(launch: Launch, profile: Profile) -> "submitit.SlurmExecutor":
    import submitit

    # Slurm and submitit both read % in a path as the start of a pattern.
    if re.search(r"[%\\\n]", str(launch.path)):
        raise SlurmError(
            f"Slurm cannot write logs under {launch.path}; choose a store without % or \\ in its path"
        )
    try:
        made = submitit.SlurmExecutor(launch.path / "slurm", python=shlex.quote(launch.record["python"]))
    except RuntimeError:
        raise SlurmError("Slurm's commands are not on PATH; run this on a login node") from None
    flags = {"requeue": True} | {
        name: True if value in (None, "true") else value for name, value in profile.sbatch.items()
    }
    if "no-requeue" in flags:
        del flags["requeue"]
    setup = _setup(launch, profile)
    made.update_parameters(
        **profile.parameters(), job_name=launch.job_name, setup=setup, additional_parameters=flags
    )
    return made


def submit(launch: Launch, profile: Profile, count: int) -> list[str]:
    """Submit up to `count` jobs, in smaller arrays if the site refuses large ones."""
    from submitit.core.utils import FailedJobError

    ids: list[str] = []
    size, made = count, executor(launch, profile)
    with commands.outside_the_allocation():
        while size := min(size, count - len(ids)):
            try:
                ids += [job.job_id for job in made.map_array(work, [str(launch.path)] * size)]
            except FailedJobError as error:
                size = size // 2 if _TOO_MANY.search(str(error)) else 0
                if not (size or ids):
                    raise SlurmError(f"Slurm refused the job: {str(error).strip()}") from None
    return ids


class _Job:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.store, self.id = launch, Store(launch.path.parents[1]), os.environ["SLURM_JOB_ID"]
        self.profile = Profile.model_validate(launch.record["profile"])
        wanted = pickle.loads((launch.path / "work.pickle").read_bytes())
        self.supervisor = Supervisor(wanted, self.store, self.profile.runs_per_gpu, launch.record["plain"])
        self.presence, self.looked_at = ExitStack(), 0.0

    def run(self) -> None:
        before = costs.seconds(self.supervisor.work.tasks(self.store))
        with self.presence:
            self.presence.enter_context(files.lock(self.launch.path / f"present-{self.id}", wait=True))
            finished = self.supervisor.run(self.tick)
        if finished:
            self.launch.end("finished")
            with suppress(SlurmError):  # they would only start and leave
                commands.cancel(self.launch, "--state=PENDING")
        elif self.supervisor.signal == signal.SIGUSR2 and not self.launch.ending:
            self.go_on(stalled=costs.seconds(self.supervisor.work.tasks(self.store)) == before)

    def tick(self) -> None:
        if time.monotonic() < self.looked_at + 1:
            return
        self.looked_at = time.monotonic()
        if self.launch.ending:
            self.supervisor.stop()
        elif self.supervisor.is_waiting:
            self.leave_unless_last()
        else:
            self.top_up()

    def leave_unless_last(self) -> None:
        """An idle job gives its GPU back, as long as another stays to take what becomes ready."""
        with files.lock(self.launch.path / "deciding", wait=True):
            if sum(map(files.is_locked, self.launch.path.glob("present-*"))) > 1:
                self.presence.close()
                self.supervisor.stop()

    def top_up(self) -> None:
        """Now and then, one job submits more if stages are ready and nobody is on the way to take them."""
        stamp = self.launch.path / "topped-up"
        with files.lock(self.launch.path / "deciding") as held:
            if not held or time.time() < stamp.stat().st_mtime + TOP_UP_SECONDS:
                return
            stamp.touch()
            running = self.supervisor.pool.running
            tasks = [
                task for task in self.supervisor.work.tasks(self.store) if task.stage.name not in running
            ]
            if (wanted := math.floor(jobs_worth(tasks, self.store, self.profile))) == 0:
                return
            try:
                jobs = commands.queue(launch for launch in launches(self.store) if not launch.ending)
                wanted -= sum(job.state == "PENDING" for job in jobs.get(self.launch, ()))
                if (count := min(wanted, self.profile.max_jobs - sum(map(len, jobs.values())))) > 0:
                    print("submitted", *submit(self.launch, self.profile, count))
            except SlurmError as error:
                print(f"carrying on without more jobs: {error}")

    def go_on(self, stalled: bool) -> None:
        """The time limit is near, and everything is saved."""
        stalls = self.launch.path / "stalls.jsonl"
        files.append_lines(stalls, [stalled])
        if list(files.read_lines(stalls))[-MAX_ATTEMPTS:] == [True] * MAX_ATTEMPTS:
            self.launch.end(
                "crashed", "the time limit is too short for any progress; raise `time` in the profile"
            )
            return
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            commands.call("scontrol", "requeue", self.id)
        except SlurmError as error:
            if "disabled" in str(error):  # and not because Slurm is already requeueing it
                print("submitted", *submit(self.launch, self.profile, 1))


def work(path: str) -> None:
    """The body of every job."""
    # submitit's handler would requeue at once, with nothing saved.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    if not (launch := Launch(Path(path))).ending:
        _Job(launch).run()
    sys.stdout.flush()


def crash_of(launch: Launch) -> str | None:
    """Why a launch that has no jobs left gave up, if it did."""
    if ending := launch.ending:
        return ending["cause"] if ending["how"] == "crashed" else None
    if not (launch.path / "gave-up").exists():
        return None
    log = max(launch.path.glob("slurm/*.out"), key=lambda path: path.stat().st_mtime, default=None)
    lines = log.read_text("utf-8", "replace").splitlines() if log else []
    said = [
        line for line in lines if line.strip() and not line.startswith(("srun:", "slurmstepd", "submitit "))
    ]
    return f"its Slurm job kept crashing: {(said or lines or ['no output'])[-1]} (see {log})"
