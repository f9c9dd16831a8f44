"""What each job of a launch does."""

import math
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.execute.pool import UnusableGpu
from harness.execute.slurm import commands
from harness.execute.slurm.commands import SlurmError
from harness.execute.slurm.profile import Profile
from harness.execute.slurm.script import EXIT_TO_GIVE_UP, EXIT_TO_GO_ON
from harness.execute.slurm.submitting import jobs_worth, submit
from harness.execute.supervisor import Supervisor, Work
from harness.plan import costs
from harness.plan.schedule import longest_first
from harness.plan.tasks import Task
from harness.stages.specs import H100, TWO_CORES, Machine
from harness.store import Store, files, locks
from harness.store.folder import MAX_ATTEMPTS
from harness.store.launches import Launch, launches

TOP_UP_SECONDS = float(os.environ.get("HARNESS_TOP_UP_SECONDS", 60))
TICK_SECONDS = min(5, TOP_UP_SECONDS)
LOOKS_PER_SECOND = 12  # a look at a stage takes up to three calls, and an idle job should make under 50


@dataclass
class LongestFirst:
    work: Work
    machine: Machine

    def tasks(self, store: Store) -> list[Task]:
        tasks = self.work.tasks(store)
        return longest_first(tasks, lambda task: costs.task_seconds(task, self.machine))


def profile_in_job(launch: Launch) -> Profile:
    """Also hides the node's GPUs from a job that asked for none, since they are other jobs'."""
    if not (profile := Profile.model_validate(launch.record["profile"])).wants_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return profile


class Job:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.store, self.id = launch, Store(launch.path.parents[1]), os.environ["SLURM_JOB_ID"]
        self.profile = profile = profile_in_job(launch)
        wanted = pickle.loads((launch.path / "work.pickle").read_bytes())
        ordered = LongestFirst(wanted, H100 if profile.wants_gpu else TWO_CORES)
        plain = launch.record["plain"]
        self.supervisor = Supervisor(ordered, self.store, profile.runs_per_gpu, plain, profile.wants_gpu)
        self.supervisor.looks_per_second = LOOKS_PER_SECOND
        self.presence, self.looked_at = ExitStack(), 0.0

    def run(self) -> None:
        before = self._work_left()
        with self.presence:
            self.presence.enter_context(self._being_present())
            finished = self.supervisor.run(self.tick)
        if finished:
            self.launch.end("finished")
            with suppress(SlurmError):  # they would only start and leave
                commands.cancel(self.launch, "--state=PENDING")
        elif self.supervisor.signal == signal.SIGUSR2 and not self.launch.ending:
            self.go_on(stalled=self._work_left() == before)

    @contextmanager
    def _being_present(self) -> Iterator[None]:
        path = self.launch.path / f"present-{self.id}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
        with locks.lock(path):
            yield
        path.unlink(missing_ok=True)

    def tick(self) -> None:
        if time.monotonic() < self.looked_at + TICK_SECONDS:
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
        with locks.lock(self.launch.path / "deciding") as held:
            present = filter(locks.is_locked, self.launch.path.glob("present-*"))
            if held and next(present, None) and next(present, None):
                self.presence.close()
                self.supervisor.stop()

    def top_up(self) -> None:
        """Now and then, one job submits more if stages are ready and nobody is on the way to take them."""
        stamp = self.launch.path / "topped-up"

        def is_due() -> bool:
            return time.time() > stamp.stat().st_mtime + TOP_UP_SECONDS

        if not is_due() or self.launch.is_replaced:
            return
        with locks.lock(self.launch.path / "deciding") as held:
            if not (held and is_due()):
                return
            stamp.touch()
            try:
                self._submit_more()
            except SlurmError as error:
                print(f"carrying on without more jobs: {error}")

    def _submit_more(self) -> None:
        jobs = commands.queue(launch for launch in launches(self.store) if not launch.ending)
        if (room := self.profile.max_jobs - sum(map(len, jobs.values()))) <= 0:
            return
        running, own = self.supervisor.pool.running, jobs.get(self.launch, ())
        tasks = [task for task in self.supervisor.work.tasks(self.store) if task.stage.name not in running]
        wanted = math.floor(jobs_worth(tasks, self.store, self.profile))
        if (count := min(room, wanted - sum(job.state == "PENDING" for job in own))) > 0:
            print("submitted", *submit(self.launch, self.profile, count, frozenset(job.id for job in own)))

    def _work_left(self) -> float:
        return sum(map(costs.task_seconds, self.supervisor.work.tasks(self.store)))

    def go_on(self, stalled: bool) -> None:
        """The time limit is near, and everything is saved."""
        stalls = self.launch.path / "stalls.jsonl"
        files.append_lines(stalls, [stalled])
        if list(files.read_lines(stalls))[-MAX_ATTEMPTS:] == [True] * MAX_ATTEMPTS:
            self.launch.end(
                "crashed", "the time limit is too short for any progress; raise `time` in the profile"
            )
        else:
            sys.exit(EXIT_TO_GO_ON)


def work(path: str) -> None:
    """The body of every job."""
    # submitit's handler would requeue at once, with nothing saved.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    if (launch := Launch(Path(path))).ending:
        return
    try:
        Job(launch).run()
    except UnusableGpu as error:
        print(cause := f"on {os.environ.get('SLURMD_NODENAME')}, {error}")
        files.write_bytes(launch.path / "gave-up", cause.encode())
        sys.exit(EXIT_TO_GIVE_UP)


def crash_of(launch: Launch) -> str | None:
    """Why a launch that has no jobs left gave up, if it did."""
    if ending := launch.ending:
        return ending["cause"] if ending["how"] == "crashed" else None
    if not (launch.path / "gave-up").exists():
        return None
    if cause := (launch.path / "gave-up").read_text("utf-8", "replace").strip():
        return cause
    log = max(launch.path.glob("slurm/*.out"), key=lambda path: path.stat().st_mtime, default=None)
    lines = log.read_text("utf-8", "replace").splitlines() if log else []
    said = [
        line for line in lines if line.strip() and not line.startswith(("srun:", "slurmstepd", "submitit "))
    ]
    return f"its Slurm job kept crashing: {(said or lines or ['no output'])[-1]} (see {log})"
