"""The state of each run, from the store and the queue together."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.execute.slurm import commands, jobs
from harness.execute.slurm.commands import Job, SlurmError
from harness.plan import costs
from harness.plan.rates import estimator_for
from harness.plan.tasks import Survey, Task
from harness.stages.runs import Run
from harness.stages.specs import TWO_CORES
from harness.store import Store
from harness.store.launches import Launch, launches

STATES = ("done", "running", "queued", "failed", "missing")


@dataclass
class Activity:
    """The launches that are still at work."""

    launches: list[Launch]
    jobs: dict[Launch, list[Job]]
    problem: SlurmError | None = None  # if set, nothing is known of the queue

    @classmethod
    def of(cls, store: Store) -> "Activity":
        # Locks are read before the queue, so a launch is never missed as it passes from one to the other.
        held = {launch: launch.is_held() for launch in launches(store) if not launch.ending}
        try:
            queue, problem = commands.queue(held), None
        except SlurmError as error:
            queue, problem = {}, error
        return cls([launch for launch in held if held[launch] or launch in queue], queue, problem)

    def known(self) -> "Activity":
        """For callers that must not act on a guess."""
        if self.problem:
            raise self.problem
        return self

    @property
    def job_count(self) -> int:
        return sum(map(len, self.jobs.values()))

    def without(self, launches: list[Launch]) -> "Activity":
        """As if these had no waiting jobs and promised nothing."""
        jobs = {
            launch: [job for job in own if launch not in launches or job.state != "PENDING"]
            for launch, own in self.jobs.items()
        }
        return Activity([launch for launch in self.launches if launch not in launches], jobs)

    @property
    def stuck(self) -> list[Launch]:
        """The launches none of whose jobs can ever start."""
        return [launch for launch, own in self.jobs.items() if all(job.can_never_start for job in own)]

    def why_stuck(self) -> str:
        reasons = sorted({job.reason for launch in self.stuck for job in self.jobs[launch]})
        sources = sorted({shlex.join(launch.arguments) for launch in self.stuck})
        return (
            f"the jobs of {', '.join(sources)} can never start ({', '.join(reasons)}); "
            f"{commands.NEVER_STARTS_HINT}. "
            "The same command with a mended profile replaces them"
        )

    @cached_property
    def _promised(self) -> dict[str, set[int]]:
        positions: dict[str, set[int]] = defaultdict(set)
        for record in (record for launch in self.launches for record in launch.runs()):
            for _, stage, wanted in (*record["finals"], *record["curves"]):
                positions[stage].update(wanted)
        return positions

    def covers(self, run: Run) -> bool:
        """Whether these launches will give all that a run wants, whichever sweeps they came from."""
        return all(
            self._promised[wanted.stage.name].issuperset(wanted.positions) for wanted in run.measurements
        )

    def from_source(self, source: Path, overrides: Iterable[str] = ()) -> list[Launch]:
        """Those that were started from a file with at least these overrides."""
        wanted, found = _unspaced(overrides), []
        for launch in self.launches:
            file, *typed = launch.arguments
            if file == str(source) and wanted <= _unspaced(typed):
                found.append(launch)
        return found


def _unspaced(overrides: Iterable[str]) -> set[str]:
    return {override.replace(" ", "") for override in overrides}


@dataclass
class AtWork:
    """What a running run is doing. The numbers come once its stage has reported them."""

    task: Task
    position: int | None = None
    per_second: float | None = None
    recent_return: float | None = None


@dataclass
class RunStatus:
    run: Run
    state: str
    seconds_left: float = 0.0  # of work, on the reference machine
    cause: str = ""
    at_work: AtWork | None = None

    @property
    def progress(self) -> float:
        return max(0.0, 1 - self.seconds_left / costs.whole_seconds([self.run]))


@dataclass
class Status:
    runs: list[RunStatus]
    activity: Activity
    progress: float = 1.0
    seconds_left: float | None = None  # at the present pace, if anything is running

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(status.state for status in self.runs)
        return {state: counted[state] for state in STATES}


def _crashes(store: Store, activity: Activity) -> dict[str, str]:
    """The cause for each run whose latest launch broke down as a whole."""
    causes: dict[str, str] = {}
    for launch in launches(store) if activity.problem is None else ():
        cause = None if launch in activity.launches else jobs.crash_of(launch)
        if cause or causes:
            causes |= {record["name"]: cause or "" for record in launch.runs()}
    return causes


def survey_status(runs: list[Run], store: Store, activity: Activity | None = None) -> Status:
    activity = activity or Activity.of(store)  # first: a launch that ends meanwhile has left its results
    survey, status = Survey(runs, store), Status([], activity)
    left: dict[Task, float] = {}
    failures: dict[Task, str] = {}
    amounts: dict[Task, int] = {}
    paces: dict[Task, float] = {}
    running, device = dict[Task, AtWork](), TWO_CORES.name
    for task in survey.tasks:
        amount = task.amount
        if task.stage.name in survey.existing:
            folder = store.stage(task.stage.name)
            if folder.is_claimed():
                progress = folder.progress() or {}
                running[task] = AtWork(task, *map(progress.get, ("position", "per_second", "return")))
                if progress:
                    amount = max(0, min(amount, task.end - progress["position"]))
                    paces[task], device = progress["per_second"], progress.get("device", device)
            elif cause := folder.failure():
                failures[task] = cause
        amounts[task], left[task] = amount, amount * costs.unit_seconds(task.stage)

    crashes = _crashes(store, activity) if survey.tasks else {}
    for run in runs:
        needs = survey.needs[run.name]
        cause = next((failures[task] for task in needs if task in failures), "")
        at_work = next((running[task] for task in needs if task in running), None)
        if not needs:
            state = "done"
        elif cause:
            state = "failed"
        elif at_work:
            state = "running"
        elif activity.launches and activity.covers(run):
            state = "queued"
        else:
            cause = crashes.get(run.name, "")
            state = "failed" if cause else "missing"
        status.runs.append(RunStatus(run, state, sum(left[task] for task in needs), cause, at_work))
    if left:
        status.progress = max(0.0, 1 - sum(left.values()) / costs.whole_seconds(runs))
    if paces:
        # The device's rates weigh the kinds of work against each other, and the running stages set the pace.
        estimator = estimator_for(device, store)
        work, pace = (
            sum(units * estimator.unit_seconds(task.stage) for task, units in each.items())
            for each in (amounts, paces)
        )
        status.seconds_left = work / pace
    return status


def cancel_launches(activity: Activity, source: Path, overrides: Iterable[str]) -> list[Launch]:
    """Their stages save their progress as they stop."""
    for launch in (found := activity.from_source(source, overrides)):
        launch.end("cancelled")  # first, so that no job submits another
        if launch in activity.jobs:
            commands.cancel(launch)
    return found
