"""Runs the `harness` command as a user would, and reads its rates from the store."""

import copy
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from harness.execute import runner
from harness.execute.machine import usable_cores
from harness.execute.worker import reuse_freed_memory
from harness.learn.agent import saved_agent
from harness.learn.runtime.backend import Backend
from harness.plan.runs import plan_runs
from harness.store import Store
from harness.sweep.file import load_sweep

ON_GPU = torch.cuda.is_available()


class Timed(NamedTuple):
    seconds: float
    peak_gb: float  # of the largest process
    output: str


def harness(*arguments: object) -> Timed:
    began = time.perf_counter()
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return Timed(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, output)


@contextmanager
def trained(*options: object, **settings: object) -> Iterator[tuple[Store, Timed]]:
    """Run a sweep in a new store. A keyword such as `ppo__rollout` is the setting `ppo.rollout`."""
    grid = {"eval.episodes": 1, "eval.splits": "train"} | {
        k.replace("__", "."): v for k, v in settings.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(json.dumps({"grid": grid}))
        yield Store(folder), harness("run", Path(folder, "sweep.yaml"), "--store", folder, *options)


def own_backend(plain: bool = False) -> Backend:
    """Sets this process up as a worker's is, for benchmarks that do not go through the command."""
    reuse_freed_memory()
    return Backend("cuda:0" if ON_GPU else "cpu", usable_cores(), plain)


def learner_for(overrides: list[str], store: Store, backend: Backend) -> runner.Learner:
    """The last stage of one run. A distillation gets an untrained teacher."""
    settings = {override.partition("=")[0]: override for override in ["seed=0", *overrides]}
    path = store.root / "sweep.yaml"
    path.write_text("grid: {game: heist}")
    [run] = plan_runs(load_sweep(path, list(settings.values())))
    learner = runner.build(run.stages[-1], store, backend)
    if run.segments[-1].spec.distils:
        learner.fork(copy.deepcopy(saved_agent(learner.agent)))
    return learner


def steady_rate(store: Store, kind: str, warm_up: int = 1) -> float:
    """Steps or updates per second, summed over the stages of one kind, while all of them were running."""
    names = [name for name in store.stage_names() if name.startswith(f"{kind}-")]
    logs = [np.array([(r["time"], r["step"]) for r in store.stage(name).metrics()]).T for name in names]
    return overlapping_rate(logs, warm_up)


def overlapping_rate(logs: list[np.ndarray], warm_up: int = 1) -> float:
    """Each log has a row of times and a row of steps."""
    begin, end = max(times[warm_up - 1] for times, _ in logs), min(times[-1] for times, _ in logs)
    if end <= begin:
        sys.exit("the runs did not overlap")
    return sum(np.ptp(np.interp([begin, end], *log)) for log in logs) / (end - begin)
