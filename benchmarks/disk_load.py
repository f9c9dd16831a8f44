"""What `paper` asks of a shared disk with 64 jobs, by counting calls on a store of empty files."""

import itertools
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness.execute.runner import CHECKPOINT_SECONDS, PROGRESS_SECONDS
from harness.execute.slurm.jobs import LOOKS_PER_SECOND, LongestFirst
from harness.execute.supervisor import Runs, Supervisor
from harness.plan import costs
from harness.plan.runs import plan_runs
from harness.plan.schedule import longest_first
from harness.plan.tasks import SPARE_WEIGHTS_EVERY, Survey, Task
from harness.stages.specs import H100
from harness.store import Store, files, locks
from harness.sweep.file import load_sweep

JOBS, SLOTS = 64, 4
ROLLOUT_STEPS = 16_384
_AUDITED = {"open", "fcntl.fcntl"} | {
    f"os.{name}" for name in ("listdir", "scandir", "rename", "remove", "mkdir", "rmdir", "utime")
}
_calls = itertools.count()


def _count(work: Callable[[], Any]) -> int:
    """Calls that name a file or lock one. Python audits all of them but stat."""
    before = next(_calls)
    with patch("os.stat", wraps=os.stat) as stat:
        work()
    return next(_calls) - before - 1 + stat.call_count


_seconds = partial(costs.task_seconds, machine=H100)


def _finish(task: Task, store: Store) -> None:
    """Leave the files that a finished task leaves."""
    (folder := store.stage(task.stage.name)).path.mkdir(exist_ok=True)
    for name in ("lock", "stage.json", "log.txt", "provenance.jsonl"):
        (folder.path / name).touch()
    if task.stage.is_evaluation:
        scores = {position: {"score": 1, "episodes": 1} for position in task.positions}
        files.write_json(folder.path / "scores.json", scores, durable=False)
        return
    spare = range(task.stage.begin + SPARE_WEIGHTS_EVERY, task.end, SPARE_WEIGHTS_EVERY)
    states = task.states | task.spare_states | {task.end}
    weights = max(task.positions - states, spare if task.stage.training.can_be_forked else (), key=len)
    paths = [*(folder.file("state", at) for at in states), *(folder.file("weights", at) for at in weights)]
    for path in (*paths, folder.path / "metrics.jsonl", folder.path / "progress.json"):
        path.touch()


def _looking(runs: list[Any], store: Store, at_work: list[Task], has_slot: bool) -> tuple[int, int, float]:
    """The calls of a job's first look and of a later one while others do `at_work`, and its pause after."""
    job = Supervisor(LongestFirst(Runs(runs), H100), store)
    job.looks_per_second = LOOKS_PER_SECOND
    with ExitStack() as claims, patch.object(job.pool, "start", return_value=False):
        for task in at_work:
            claims.enter_context(store.stage(task.stage.name).claim())
        first, looks = _count(job._look_for_work), store.looks
        later = _count(job._dispatch if has_slot else job._look_for_work)
    return first, later, max(1, (store.looks - looks) / LOOKS_PER_SECOND)


def disk_load() -> None:
    sys.addaudithook(lambda event, _: event in _AUDITED and next(_calls))
    with tempfile.TemporaryDirectory() as root:
        (store := Store(root)).create()
        runs = plan_runs(load_sweep("paper"))
        tasks = Survey(runs, store).tasks
        minutes = sum(map(_seconds, tasks)) / JOBS / 60
        training = [task for task in longest_first(tasks, _seconds) if not task.stage.is_evaluation]

        def finish_until(end: int) -> None:
            done = {task.stage.name for task in training[:end]}
            for task in tasks:
                if (task.stage.source if task.stage.is_evaluation else task.stage).name in done:
                    _finish(task, store)

        finish_until(half := len(training) // 2)
        start, choice, _ = _looking(runs, store, training[half : half + JOBS * SLOTS], has_slot=True)
        finish_until(-JOBS)
        _, idle, pause = _looking(runs, store, training[-JOBS:], has_slot=False)
        finish_until(len(training))
        count, size = sum(1 for _ in Path(root).rglob("*")), sum(map(costs.disk_bytes, tasks))

        folder = store.stage(training[0].stage.name)
        with folder.claim():
            metric = _count(lambda: folder.add_metrics({}))
            progress = _count(lambda: folder.report_progress(0, 0, ""))
            save = _count(lambda: (files.write_bytes(folder.path / "saved", b""), folder.contents()))
    rollouts = sum(task.env_steps for task in tasks) / ROLLOUT_STEPS / minutes
    each_run = 60 * (progress / PROGRESS_SECONDS + 2 * save / CHECKPOINT_SECONDS + 6 / locks.LEASE_SECONDS)
    print(f"the finished store: {count:,} files and folders, about {size / 1e9:.0f} GB")
    print(f"a job that starts halfway through: {start:,} calls")
    print(f"choosing tasks: {choice:,} calls each, or {choice * len(tasks) / minutes:,.0f} a minute")
    print(f"training: {rollouts * metric + JOBS * SLOTS * each_run:,.0f} calls a minute")
    print(f"an idle job near the end: {idle:,} calls every {pause:.0f} s, or {idle / pause:.0f} a second")
