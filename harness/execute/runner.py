"""Carries out one task whose stage is claimed: resume, reach each wanted position, and save along the way."""

import math
import os
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib import import_module
from statistics import fmean
from typing import Any, Protocol

import torch

from harness.errors import StageError
from harness.execute.provenance import provenance
from harness.learn.agent import backend_for, load_agent_state, saved_agent
from harness.learn.method import BaseMethod
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import GRACE_SECONDS, Backend, Interrupted
from harness.learn.runtime.speedups import SpeedupFailed
from harness.plan.tasks import SPARE_WEIGHTS_EVERY, Task
from harness.stages.runs import Stage
from harness.store import Store, files

CHECKPOINT_SECONDS = float(os.environ.get("HARNESS_CHECKPOINT_SECONDS", 60))
PROGRESS_SECONDS = min(5, CHECKPOINT_SECONDS)
RECENT_RETURNS = 5  # records of the log, over which `status` averages
CHECKPOINTS_KEPT = 2  # one to fall back on


class Learner(Protocol):
    position: int
    agent: BaseMethod

    def advance(self, until: int) -> dict[str, Any]:
        """Do a short stretch of work, not beyond `until`, and return values to log."""

    def state(self) -> dict[str, Any]: ...
    def fork(self, saved: dict[str, Any]) -> None: ...
    def resume(self, saved: dict[str, Any]) -> None: ...
    def close(self) -> None: ...


def build(stage: Stage, store: Store, backend: Backend) -> Any:
    """The learner or the evaluator of a stage."""
    module, _, name = stage.spec.worker.rpartition(".")
    return getattr(import_module(module), name)(stage, store, backend)


@cache
def _say_once(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


class Runner:
    def __init__(self, task: Task, store: Store, backend: Backend) -> None:
        self.task, self.stage, self.store, self.backend = task, task.stage, store, backend
        self.folder = store.stage(task.stage.name)
        self._saved_at = self._seconds_to_save = 0.0
        self._reported_at, self._returns = -math.inf, deque[float](maxlen=RECENT_RETURNS)
        self.units_timed, self.seconds_timed, self._is_warm = 0, 0.0, False

    def run(self) -> None:
        """Raises Interrupted after a stop, and Unreadable if the task has to be planned again."""
        self.folder.remove([".*.partial"])
        self.backend = backend_for(self.stage, self.store, self.backend)
        while missing := self._missing():
            try:
                (self._evaluate if self.stage.is_evaluation else self._train)(missing)
            except SpeedupFailed as failure:
                self._slow_down(failure)
            else:
                self.folder.clear_failure()

    def _slow_down(self, failure: SpeedupFailed) -> None:
        """Only this stage slows down, since its own plug-in may be the cause."""
        if failure.speedup not in self.backend.speedups:  # a plug-in's own use of torch.compile
            raise failure.__cause__ or failure
        self.folder.log(f"{traceback.format_exc()}{failure}")
        _say_once(str(failure))
        try:
            self.backend.wait()
        except RuntimeError:  # the device has faulted, and only a new process can use it again
            raise failure from None
        self.backend = self.backend.without(failure.speedup)

    def _missing(self) -> list[int]:
        if self.stage.is_evaluation:
            return sorted(self.task.positions - self.folder.scores().keys())
        return self.task.unsaved(self.folder.contents())

    @contextmanager
    def _attempt(self, position: int) -> Iterator[Any]:
        self.stage.save(self.store)
        record = provenance(self.backend) | {"from": position}
        self.folder.log(
            f"starting from {position:,} on {record['host']}, {record['device']}, {record['path']}"
        )
        self.folder.remove(["progress.json"])
        self._is_warm = self.stage.is_evaluation
        with closing(build(self.stage, self.store, self.backend)) as worker:
            if renderer := getattr(getattr(worker, "env", None), "renderer", None):
                record["renderer"] = renderer
            files.append_lines(self.folder.path / "provenance.jsonl", [record])
            yield worker

    def _time(self, units: int, seconds: float) -> float:
        """Returns the mean rate so far. A learner's first iteration compiles, so it is left out of that."""
        if not self._is_warm:
            self._is_warm = True
            return units / seconds
        self.units_timed, self.seconds_timed = self.units_timed + units, self.seconds_timed + seconds
        return self.units_timed / self.seconds_timed

    def _evaluate(self, targets: list[int]) -> None:
        with self._attempt(targets[0]) as evaluator:
            for target in targets:
                load_agent_state(
                    evaluator.agent,
                    checkpoints.load_agent_at(self.store.stage(self.stage.source.name), target),
                )
                began = time.monotonic()
                result = evaluator.score()
                self._time(1, time.monotonic() - began)
                self.folder.add_score(target, result)
                self.folder.log(f"at {target:,}: {result['score']:.4g} over {result['episodes']} episodes")

    def _train(self, targets: list[int]) -> None:
        """Reach the first missing target, and those after it that no saved state lies nearer to."""
        saved = self.folder.contents()
        start = saved.resume_point(targets[0])
        with self._attempt(self.stage.begin if start is None else start) as learner:
            if self.stage.parent and (start is None or self.stage.training.distils):
                kinds = ("state",) if self.task.reads_whole_state else ("weights", "state")
                self._restore(learner.fork, self.stage.source, self.stage.fork, kinds)
            if start is not None:
                try:
                    self._restore(learner.resume, self.stage, start, ("state", "checkpoint"))
                except checkpoints.Unreadable as problem:
                    self.folder.log(f"{problem}; going back to an earlier state")
                    return
            self._saved_at = time.monotonic()
            for target in targets:
                if (saved.resume_point(target) or 0) > learner.position:
                    return
                self._advance(learner, target)
                is_whole = target in (*self.task.states, *self.task.spare_states, self.task.end)
                self._save(learner, "state" if is_whole else "weights")
                if target == self.task.end:  # so that a stage's newest weights are its last
                    self._save(learner, "weights")
                if not is_whole and self._checkpoint_is_due(math.inf):
                    self._save(learner, "checkpoint")
            self.folder.log(f"reached {learner.position:,}")

    def _restore(self, restore: Any, stage: Stage, target: int, kinds: tuple[str, ...]) -> None:
        path = checkpoints.first_saved(self.store.stage(stage.name), target, *kinds)
        saved = checkpoints.load(path)
        try:
            restore(saved)
        except checkpoints.Unreadable:  # a part of its replay buffer
            checkpoints.set_aside(path)
            raise

    def _advance(self, learner: Learner, target: int) -> None:
        while (before := learner.position) < target:
            if self.backend.stopping:
                if before != self.stage.begin and self.folder.contents().resume_point(before) != before:
                    self._save(learner, "checkpoint")
                raise Interrupted
            began = time.monotonic()
            metrics = learner.advance(target)
            position, seconds = learner.position, time.monotonic() - began
            for name, value in metrics.items():
                if isinstance(value, float) and not math.isfinite(value):
                    raise StageError(f"the {name} became {value} at {position:,}; try a lower learning rate")
            if metrics:
                self.folder.add_metrics(
                    {"step": position} | metrics | {"step": position, "time": round(time.time(), 3)}
                )
            if "return" in metrics:
                self._returns.append(metrics["return"])
            rate = self._time(position - before, seconds)
            self.backend.active_threads.add(threading.get_ident())
            if time.monotonic() > self._reported_at + PROGRESS_SECONDS:
                self._reported_at, recent = time.monotonic(), fmean(self._returns) if self._returns else None
                self.folder.report_progress(position, rate, self.backend.label, recent)

            if position == target:
                return
            if (
                self.stage.training.can_be_forked
                and position // SPARE_WEIGHTS_EVERY > before // SPARE_WEIGHTS_EVERY
            ):
                self._save(learner, "weights")
            if position in self.task.spare_states:
                self._save(learner, "state")
            elif self._checkpoint_is_due(seconds):
                self._save(learner, "checkpoint")

    def _checkpoint_is_due(self, iteration_seconds: float) -> bool:
        """A stop does not wait for long iterations, so those are saved as often as 5% of the time allows."""
        unsaved = time.monotonic() - self._saved_at
        is_cheap = iteration_seconds > GRACE_SECONDS and unsaved > 20 * self._seconds_to_save
        return is_cheap or unsaved > CHECKPOINT_SECONDS

    def _save(self, learner: Learner, kind: str) -> None:
        position, agent, began = learner.position, saved_agent(learner.agent), time.monotonic()
        if not torch.stack([tensor.isfinite().all() for tensor in agent["weights"].values()]).all():
            raise StageError(f"the weights became NaN at {position:,}; try a lower learning rate")
        state = {} if kind == "weights" else learner.state()
        checkpoints.save(self.folder.file(kind, position), {"position": position} | agent | state)
        if state:
            self._saved_at = time.monotonic()
            self._seconds_to_save = self._saved_at - began
            self.folder.clear_failure()
            self._tidy(position, keep=0 if position == self.task.end else CHECKPOINTS_KEPT)

    def _tidy(self, position: int, keep: int) -> None:
        """Drop old checkpoints, and the parts of the replay buffer that only they used."""
        saved = self.folder.contents()
        for target in sorted((target for target in saved.checkpoint if target <= position), reverse=True)[
            keep:
        ]:
            self.folder.file("checkpoint", target).unlink()
        if chunks := {path.name for path in self.folder.path.glob("replay-*.chunk")}:
            for path in (*self.folder.path.glob("state-*.pt"), *self.folder.path.glob("checkpoint-*.pt")):
                try:
                    state = torch.load(path, "cpu", weights_only=True, mmap=True)
                except RuntimeError:  # damaged, which is dealt with if it is ever needed
                    return
                chunks -= {chunk["name"] for chunk in state["replay"]["chunks"]}
            self.folder.remove(chunks)
