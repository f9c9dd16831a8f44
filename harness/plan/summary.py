"""The figures that `harness plan` shows."""

from collections import Counter
from dataclasses import dataclass

from harness import games
from harness.plan import costs
from harness.plan.rates import Estimator, measured_estimators
from harness.plan.stages import DISTILLING, Run
from harness.plan.tasks import Survey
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
    measured_devices: list[str]  # those of `hours` whose rates this store has measured
    benchmarks: dict[str, BenchmarkSummary]


def _steps_alone(run: Run) -> int:
    last = run.legs[-1].recipe
    return run.steps + (last.spec["frames"] if last.kind == "exda" else 0)


def summarise(runs: list[Run], store: Store) -> Summary:
    survey = Survey(runs, store)
    training = {task.stage: task for task in survey.tasks if task.stage.kind != "eval"}
    users: Counter[object] = Counter()
    benchmarks: dict[str, BenchmarkSummary] = {}
    for run in runs:
        name = games.BENCHMARK[run.game]
        own = benchmarks.setdefault(name, BenchmarkSummary(games.STEP_UNIT[name]))
        own.runs += 1
        own.env_steps += sum(training[s].env_steps for s in run.stages if s in training and s not in users)
        users.update(run.stages)
    measured = measured_estimators(store)
    estimators = {machine.name: Estimator(machine) for machine in (costs.H100, costs.TWO_CORES)} | measured
    return Summary(
        runs=len(runs),
        runs_done=sum(not needs for needs in survey.needs.values()),
        stages=len(users),
        shared_stages=sum(count > 1 for count in users.values()),
        stages_left=len(training),
        evaluations_left=sum(task.amount for task in survey.tasks if task.stage.kind == "eval"),
        env_steps=sum(own.env_steps for own in benchmarks.values()),
        env_steps_unshared=sum(map(_steps_alone, runs)),
        distillation_updates=sum(task.amount for stage, task in training.items() if stage.kind in DISTILLING),
        disk_bytes=round(sum(map(costs.disk_bytes, survey.tasks))),
        hours={name: estimator.seconds(survey.tasks) / 3600 for name, estimator in estimators.items()},
        measured_devices=list(measured),
        benchmarks=benchmarks,
    )
