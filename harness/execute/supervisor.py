"""Keeps one machine's workers busy until nothing more can be done.

Any number of supervisors may share a store. They agree through it alone: a task starts when its inputs are
there and its stage is not claimed.
"""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Protocol

from harness.errors import StageError
from harness.execute.messages import Greeting, Outcome
from harness.execute.pool import Pool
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
        return Survey(self.runs, store).tasks


def can_start(task: Task, store: Store) -> bool:
    return task.is_ready(store) and not store.stage(task.stage.name).failure()


class Supervisor:
    def __init__(
        self, work: Work, store: Store, runs_per_device: int | None = None, plain: bool = False
    ) -> None:
        self.work, self.store, self.pool = work, store, Pool(store, runs_per_device, plain)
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
        began = time.monotonic()
        self.queue = self.work.tasks(self.store)
        self._replan_at = time.monotonic() + max(1, 20 * (time.monotonic() - began))
        return self._dispatch() or bool(self.pool.running)

    def _dispatch(self) -> bool:
        """Start what can start. Returns whether some stage is in other hands."""
        started, running, elsewhere = set(), self.pool.running, False
        for task in self.queue:
            if self.pool.is_full or self._stopped:
                break
            if task.stage.name in running or not can_start(task, self.store):
                continue
            if self.store.stage(task.stage.name).is_claimed():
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
        workers = {worker.connection: (number, worker) for number, worker in self.pool.workers.items()}
        ready: list[Any] = wait(list(workers), timeout=0.25)
        for connection in ready:
            number, worker = workers[connection]
            try:
                message = connection.recv()
            except (EOFError, OSError):
                self._handle_dead_worker(number, worker.cause_of_death())
                continue
            if isinstance(message, Greeting):
                worker.device = message.device
            elif message.outcome is Outcome.WORKER_FAILED:
                connection.close()  # so its other tasks save their progress, if they can
                worker.process.wait()
                if message.failed_speedup:  # no task is to blame
                    self.pool.failed_speedups.add(message.failed_speedup)
                    self.queue[:0] = self.pool.workers.pop(number).tasks.values()
                else:
                    self._handle_dead_worker(number, message.detail)
            else:
                self.pool.finish(worker, message)
                if message.outcome is Outcome.STORE_FAILED:
                    raise StageError(
                        f"cannot write to {self.store.root}: {message.detail}. Finished work is safe; "
                        "make room (see `harness clean`) and run the same command again"
                    )
                if message.outcome is Outcome.STOPPED:  # it was sent SIGTERM
                    self.signal, self._stopped = self.signal or signal.SIGTERM, True
        return bool(ready)

    def _handle_dead_worker(self, number: int, cause: str) -> None:
        """A task is blamed for a death only when it was alone, so neighbours never use up their attempts."""
        worker = self.pool.workers.pop(number)
        for name in worker.tasks:
            with self.store.stage(name).claim() as claimed:
                if claimed and len(worker.tasks) == 1:
                    self.store.stage(name).record_crash(cause)
                elif claimed:
                    self.store.stage(name).log(f"{cause}; trying again in a process of its own")
        self._isolated.update(worker.tasks)
        self.queue[:0] = worker.tasks.values()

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
