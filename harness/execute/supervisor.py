"""Keeps one machine's workers busy until nothing more can be done.

Any number of supervisors may share a store. They agree through it alone: a task starts when its inputs are
there and its stage is not claimed.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import wait
from typing import Any, Protocol

from harness.errors import StageError
from harness.execute.messages import STALL_SECONDS, Greeting, Outcome, Pulse
from harness.execute.pool import Pool, Worker
from harness.plan.tasks import Survey, Task
from harness.stages.runs import Run
from harness.store import Store


class Work(Protocol):
    def tasks(self, store: Store) -> list[Task]:
        """What is wanted now, parents first."""


@dataclass
class Runs:
    runs: list[Run]

    def tasks(self, store: Store) -> list[Task]:
        survey = Survey(self.runs, store)
        self.runs = [run for run in self.runs if survey.needs[run.name]]  # so that the next look is cheaper
        return survey.tasks


class Readiness:
    """One look at which tasks can start. It reads no folder twice, and none that does not exist."""

    def __init__(self, store: Store) -> None:
        self._store, self._existing = store, store.stage_names()
        self._saved = cache(lambda name: store.stage(name).contents())

    def can_start(self, task: Task) -> bool:
        if task.inputs:
            parent = task.stage.source.name
            if parent not in self._existing or not task.has_inputs(self._saved(parent)):
                return False
        return task.stage.name not in self._existing or not self._store.stage(task.stage.name).failure()

    def is_claimed(self, task: Task) -> bool:
        """Asked of the disk itself, since jobs that start together all begin with the same list."""
        return self._store.stage(task.stage.name).is_claimed()

    def is_done(self, task: Task) -> bool:
        if task.stage.name not in self._existing:
            return False
        if task.stage.is_evaluation:
            return self._store.stage(task.stage.name).has_scores(task.positions)
        return not task.unsaved(self._saved(task.stage.name))


class Supervisor:
    looks_per_second = math.inf  # at stages' folders, while it waits for work

    def __init__(
        self,
        work: Work,
        store: Store,
        runs_per_device: int | None = None,
        plain: bool = False,
        needs_gpu: bool = False,
    ) -> None:
        self.work, self.store, self.pool = work, store, Pool(store, runs_per_device, plain, needs_gpu)
        self._watched_at = time.monotonic()
        self.queue: list[Task] = []
        self.signal: int | None = None
        self.is_waiting = False  # with nothing to do but wait for stages that others have claimed
        self._stopped, self._replan_at = False, 0.0
        self._isolated: set[str] = set()

    def stop(self) -> None:
        self._stopped = True

    def run(self, tick: Callable[[], None] = lambda: None) -> bool:
        """Returns whether all that could be done is done. `tick` is called a few times a second."""
        try:
            with self._handling_signals():
                try:
                    return self._loop(tick)
                finally:
                    self.pool.close()
        finally:
            self.pool.kill()

    def _loop(self, tick: Callable[[], None]) -> bool:
        changed = True
        while not self._stopped:
            if not self.pool.is_full and (changed or time.monotonic() > self._replan_at):
                self._dispatch()
                if not self.pool.running or (not self.pool.is_full and time.monotonic() > self._replan_at):
                    # Twice before leaving: a stage that fails meanwhile can make a study want more.
                    if not (self._look_for_work() or self._look_for_work()):
                        return not self._stopped
                    self.is_waiting = not self.pool.running
            tick()
            changed = self._collect()
        return False

    def _look_for_work(self) -> bool:
        """Plan afresh. Returns whether anything is under way, here or elsewhere."""
        began, looks = time.monotonic(), self.store.looks
        self.queue = self.work.tasks(self.store)
        seconds = time.monotonic() - began
        is_under_way = self._dispatch() or self._has_busy_worker
        pause = max(1, 20 * seconds, (self.store.looks - looks) / self.looks_per_second)
        self._replan_at = time.monotonic() + pause
        return is_under_way

    @property
    def _has_busy_worker(self) -> bool:
        return any(worker.tasks or worker.is_dismissed for worker in self.pool.workers.values())

    def _dispatch(self) -> bool:
        """Start what can start. Returns whether some stage is in other hands, or was until just now."""
        started, running, elsewhere, readiness = set(), self.pool.running, False, Readiness(self.store)
        for task in self.queue:
            if self.pool.is_full or self._stopped:
                break
            if task.stage.name in running:
                continue
            is_done = readiness.is_done(task)
            if not (is_done or readiness.can_start(task)):
                continue
            if is_done or readiness.is_claimed(task):
                started.add(task)  # if it is dropped unfinished, the next plan has it again
                elsewhere = True
            elif self.pool.start(task, self._isolated):
                started.add(task)
                running[task.stage.name] = task  # after a worker's death, the queue may hold its stages twice
                self.is_waiting = False
            else:
                break  # it needs more room, and later tasks must not keep taking that
        self.queue = [task for task in self.queue if task not in started]
        return elsewhere

    def _collect(self) -> bool:
        """Returns whether a slot has come free."""
        workers = {one.connection: one for one in self.pool.workers.values() if not one.is_dismissed}
        ready: list[Any] = wait(list(workers), timeout=0.25)
        changed = False
        for connection in ready:
            worker = workers[connection]
            try:
                message = connection.recv()
            except (EOFError, OSError):
                worker.dismiss()
                continue
            if isinstance(message, Greeting):
                self.pool.greet(worker, message)
            elif isinstance(message, Pulse):
                worker.idle_seconds |= dict.fromkeys(message.active, 0)
            elif message.outcome is Outcome.WORKER_FAILED:
                worker.dismiss(message.detail)  # so its other tasks save their progress, if they can
                if message.failed_speedup:
                    self.pool.failed_speedups.add(message.failed_speedup)
                    worker.is_blameless = True
            else:
                changed = True
                worker.idle_seconds.pop(message.stage, None)
                self.pool.finish(worker, message)
                if message.outcome is Outcome.STORE_FAILED:
                    raise StageError(
                        f"cannot write to {self.store.root}: {message.detail}. Finished work is safe; "
                        "make room (see `harness clean`) and run the same command again"
                    )
                if message.outcome is Outcome.STOPPED:  # it was sent SIGTERM
                    self.signal, self._stopped = self.signal or signal.SIGTERM, True
        return self._watch_workers() or changed

    def _watch_workers(self) -> bool:
        """Dismiss those with a stalled task. Returns whether any has left."""
        # A long gap means that this process was suspended, and its workers with it.
        seconds, self._watched_at = min(time.monotonic() - self._watched_at, 5), time.monotonic()
        for worker in self.pool.workers.values():
            worker.idle_seconds = {name: worker.idle_seconds.get(name, 0) + seconds for name in worker.tasks}
            if max(worker.idle_seconds.values(), default=0) > STALL_SECONDS:
                worker.dismiss(f"no progress for {STALL_SECONDS:,.0f} s (HARNESS_STALL_SECONDS)")
        gone = [number for number, one in self.pool.workers.items() if one.is_dismissed and one.has_left()]
        for number in gone:
            self._take_back_tasks(self.pool.workers.pop(number))
        return bool(gone)

    def _take_back_tasks(self, worker: Worker) -> None:
        """A task is blamed for a death only when it was alone, so neighbours never use up their attempts."""
        self.queue[:0] = worker.tasks.values()
        if worker.is_blameless:
            return
        cause = worker.cause_of_death()
        for name in worker.tasks:
            with self.store.stage(name).claim() as claimed:
                if claimed and len(worker.tasks) == 1:
                    self.store.stage(name).record_crash(cause)
                elif claimed:
                    self.store.stage(name).log(f"{cause}; trying again in a process of its own")
        self._isolated.update(worker.tasks)

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        def handle(number: int, _: object) -> None:
            if number == self.signal == signal.SIGINT:
                self.pool.kill()  # a second Ctrl-C does not wait for checkpoints
            self.signal, self._stopped = self.signal or number, True

        on_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2) if on_main else ()
        earlier = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
