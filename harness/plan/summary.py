"""The figures that `harness plan` shows."""

from collections import Counter
from dataclasses import dataclass

from harness.benchmarks import GAMES
from harness.plan import costs
from harness.plan.rates import Estimator, measured_estimators
from harness.plan.schedule import simulate
from harness.plan.tasks import Survey, Task
from harness.stages.runs import Run
from harness.stages.specs import H100, TWO_CORES
from harness.store import Store


@dataclass
class BenchmarkSummary:
    step_unit: str
    runs: int = 0
    env_steps: int = 0


@dataclass
class Summary:
    runs: int
    runs_done: int
    stages: int
    shared_stages: int
    stages_left: int
    evaluations_left: int
    env_steps: int  # still to do, for training and for gathering frames to distil
    env_steps_unshared: int  # if every run started from nothing
    distillation_updates: int
    disk_bytes: int
    hours: dict[str, float]
    wall_hours: dict[str, float]  # on the number of jobs that was asked for, by the kind of GPU
    measured_devices: list[str]  # those of `hours` whose rates this store has measured
    benchmarks: dict[str, BenchmarkSummary]


def _steps_alone(run: Run) -> int:
    return sum(segment.spec.env_steps(segment.end - segment.begin) for segment in run.segments)


def _wall_hours(tasks: list[Task], estimator: Estimator, jobs: int, runs_per_gpu: int) -> float:
    """The runs that share a GPU each get an equal part of it."""
    seconds = {task: runs_per_gpu * estimator.seconds([task]) for task in tasks}
    return simulate(tasks, seconds.__getitem__, jobs * runs_per_gpu).wall / 3600


def summarise(runs: list[Run], store: Store, jobs: int | None = None, runs_per_gpu: int = 1) -> Summary:
    survey = Survey(runs, store)
    training = {task.stage: task for task in survey.tasks if not task.stage.is_evaluation}
    users: Counter[object] = Counter()
    benchmarks: dict[str, BenchmarkSummary] = {}
    for run in runs:
        benchmark = GAMES[run.game]
        own = benchmarks.setdefault(benchmark.name, BenchmarkSummary(benchmark.step_unit))
        own.runs += 1
        own.env_steps += sum(training[s].env_steps for s in run.stages if s in training and s not in users)
        users.update(run.stages)
    measured = measured_estimators(store)
    estimators = {machine.name: Estimator(machine) for machine in (H100, TWO_CORES)} | measured
    return Summary(
        runs=len(runs),
        runs_done=sum(not needs for needs in survey.needs.values()),
        stages=len(users),
        shared_stages=sum(count > 1 for count in users.values()),
        stages_left=len(training),
        evaluations_left=sum(task.amount for task in survey.tasks if task.stage.is_evaluation),
        env_steps=sum(own.env_steps for own in benchmarks.values()),
        env_steps_unshared=sum(map(_steps_alone, runs)),
        distillation_updates=sum(task.amount for stage, task in training.items() if stage.training.distils),
        disk_bytes=round(sum(map(costs.disk_bytes, survey.tasks))),
        hours={name: estimator.seconds(survey.tasks) / 3600 for name, estimator in estimators.items()},
        wall_hours={
            name: _wall_hours(survey.tasks, estimator, jobs, runs_per_gpu)
            for name, estimator in estimators.items()
            if jobs and estimator.reference.has_gpu
        },
        measured_devices=list(measured),
        benchmarks=benchmarks,
    )
