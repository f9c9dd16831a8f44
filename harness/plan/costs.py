"""Estimates of time, disk and memory. Each algorithm's spec has its own figures, from `docs/speed.md`."""

from collections.abc import Iterable

from harness.plan.tasks import SPARE_WEIGHTS_EVERY, Task
from harness.stages.runs import Run, Stage
from harness.stages.specs import TWO_CORES, Machine


def unit_seconds(stage: Stage, machine: Machine = TWO_CORES) -> float:
    return stage.spec.unit_seconds(stage, machine)


def task_seconds(task: Task, machine: Machine = TWO_CORES) -> float:
    return task.amount * unit_seconds(task.stage, machine)


def whole_seconds(runs: Iterable[Run]) -> float:
    """The time that some runs would take in an empty store."""
    ends: dict[Stage, int] = {}
    positions: dict[Stage, set[int]] = {}
    for run in runs:
        for stage, segment in zip(run.stages, run.segments, strict=True):
            ends[stage] = max(ends.get(stage, 0), segment.end - segment.begin)
        for measurement in run.measurements:
            positions.setdefault(measurement.stage, set()).update(measurement.positions)
    amounts = ends | {stage: len(wanted) for stage, wanted in positions.items()}
    return sum(amount * unit_seconds(stage) for stage, amount in amounts.items())


def disk_bytes(task: Task) -> float:
    if task.stage.is_evaluation:
        return 20e3
    spec = task.stage.training
    wanted = {position // SPARE_WEIGHTS_EVERY for position in task.positions}
    spare = max(0, task.amount // SPARE_WEIGHTS_EVERY - len(wanted)) if spec.can_be_forked else 0
    counts = len(task.positions) - 1 + spare, len(task.states | task.spare_states | {task.end})
    files = sum(count * size for count, size in zip(counts, spec.file_bytes, strict=True))
    return files + spec.replay_bytes(task.end) / 3  # compressed


def memory_bytes(task: Task, on_gpu: bool) -> float:
    """What a task holds on its device."""
    return task.stage.spec.memory_bytes(task.stage, task.end, on_gpu)
