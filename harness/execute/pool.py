"""The worker processes of one machine, and how many tasks each can take."""

import math
import os
import signal
import subprocess
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from harness import shipped
from harness.errors import StageError
from harness.execute.machine import usable_cores, usable_memory
from harness.execute.messages import STALL_SECONDS, Greeting, Reply
from harness.plan.costs import memory_bytes
from harness.plan.rates import record_rate
from harness.plan.tasks import Task
from harness.store import Store

MAX_CPU_PROCESSES = 32
CORES_PER_GPU_TASK = 4
MAX_TASKS_PER_GPU = 4
LEAVING_SECONDS = min(100, STALL_SECONDS)  # for a worker to save and end, before it is killed
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "CUDA_DEVICE_MAX_CONNECTIONS": "32",  # with the usual 8, streams would queue behind their neighbours'
}
_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2}


def slots_per_gpu(cores: int, gpus: int) -> int:
    return min(max(cores // gpus // CORES_PER_GPU_TASK, 1), MAX_TASKS_PER_GPU)


class UnusableGpu(StageError):
    """There is a GPU, or one was asked for, and torch cannot use it."""


class Worker:
    def __init__(self, *arguments: object) -> None:
        """The arguments are the first message of `worker.main`."""
        self.tasks: dict[str, Task] = {}
        self.idle_seconds: dict[str, float] = {}  # for how long each task has shown no progress
        self.cause, self.is_blameless = "", False  # why it was dismissed, and whether no task is at fault
        self._kill_at = math.inf
        self.device = ""  # its label, once it has greeted
        self.connection: Connection
        self.connection, theirs = Pipe()
        command = shipped.python_command("harness.execute.worker", "main()")
        # Ctrl-C and Slurm signal every process. A worker inherits them blocked and stops when it is told to.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            command.append(str(theirs.fileno()))
            self.process = subprocess.Popen(
                command, pass_fds=[theirs.fileno()], env=os.environ | _ENVIRONMENT
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            theirs.close()
        self.send(arguments)

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead worker is noticed when its connection is read
            self.connection.send(message)

    def dismiss(self, cause: str = "") -> None:
        """A worker saves its progress and leaves once its connection closes."""
        self.connection.close()
        self.cause, self._kill_at = (
            self.cause or cause,
            min(self._kill_at, time.monotonic() + LEAVING_SECONDS),
        )

    @property
    def is_dismissed(self) -> bool:
        return self.connection.closed

    def has_left(self, patience: float = 0) -> bool:
        """Kills a dismissed worker that is overdue. One that is stuck in a driver may outlive even that."""
        if is_overdue := time.monotonic() > self._kill_at:
            self.process.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5 if is_overdue else patience)
        return is_overdue or self.process.returncode is not None

    def cause_of_death(self) -> str:
        if self.cause or (code := self.process.returncode) is None:
            return self.cause or "the worker process hung"
        if code >= 0:
            return f"the worker process ended with status {code}"
        hint = ", perhaps for lack of memory" if code == -signal.SIGKILL else ""
        return f"the worker process was killed by {signal.Signals(-code).name}{hint}"


class Pool:
    """One process for each GPU, or else one for each core. They start when there is work for them."""

    def __init__(
        self, store: Store, runs_per_device: int | None, plain: bool, needs_gpu: bool = False
    ) -> None:
        self._store, self._asked, self._plain, self._needs_gpu = store, runs_per_device, plain, needs_gpu
        self.workers: dict[int, Worker] = {}
        self.failed_speedups: set[str] = set()
        self._slots: list[int] = []  # how many tasks each process may have
        self._machine, self._memory = Greeting(0, 0, ""), 0
        # For each running task: the seconds since it started, and its share of the device in those.
        self._usage: dict[str, tuple[float, float]] = {}
        self._counted_at = time.monotonic()

    def _add_worker(self, number: int) -> Worker:
        self.workers[number] = Worker(self._store, number, self._plain, self.failed_speedups, self._needs_gpu)
        return self.workers[number]

    def greet(self, worker: Worker, greeting: Greeting) -> None:
        if greeting.problem:
            raise UnusableGpu(greeting.problem)
        worker.device = greeting.device

    def _discover(self) -> None:
        first = self._add_worker(0)
        try:
            if not first.connection.poll(max(STALL_SECONDS, 300)):
                raise EOFError
            self._machine = machine = first.connection.recv()
        except (EOFError, OSError):
            first.has_left(LEAVING_SECONDS)
            raise StageError(f"at start-up, {first.cause_of_death()}; `harness doctor` may say why") from None
        self.greet(first, machine)
        self._memory, cores = machine.memory or usable_memory(), usable_cores()
        if machine.gpus:
            self._slots = [self._asked or slots_per_gpu(cores, machine.gpus)] * machine.gpus
        else:
            # Threads of one process would queue for the interpreter's lock, so they come only if asked for.
            processes = min(cores, MAX_CPU_PROCESSES, self._asked or cores)
            self._slots = [
                len(range(first, self._asked or processes, processes)) for first in range(processes)
            ]

    @property
    def running(self) -> dict[str, Task]:
        return {name: task for worker in self.workers.values() for name, task in worker.tasks.items()}

    @property
    def is_full(self) -> bool:
        return bool(self._slots) and len(self.running) >= sum(self._slots)

    def _tasks(self, number: int) -> dict[str, Task]:
        return self.workers[number].tasks if number in self.workers else {}

    def start(self, task: Task, isolated: set[str]) -> bool:
        """Give a task to the idlest process that has room. Tasks named in `isolated` share with nobody."""
        if not self._slots:
            self._discover()
        on_gpu = self._machine.gpus > 0
        for number in sorted(range(len(self._slots)), key=lambda number: len(self._tasks(number))):
            own = self._tasks(number)
            if number in self.workers and self.workers[number].is_dismissed:
                continue
            if own and (len(own) >= self._slots[number] or isolated & {task.stage.name, *own}):
                continue
            sharing = list((own if on_gpu else self.running).values())
            if (
                sharing
                and sum(memory_bytes(other, on_gpu) for other in (task, *sharing)) > 0.9 * self._memory
            ):
                continue
            if number not in self.workers:
                self._add_worker(number)
            self._count_usage()
            self._usage[task.stage.name] = 0, 0
            self.workers[number].tasks[task.stage.name] = task
            self.workers[number].send(task)
            return True
        return False

    def _count_usage(self) -> None:
        """Tasks share their device equally: a GPU with their worker's others, and the CPU with all others."""
        seconds, self._counted_at = time.monotonic() - self._counted_at, time.monotonic()
        for worker in self.workers.values():
            sharing = len(worker.tasks if self._machine.gpus else self.running)
            for name in worker.tasks:
                whole, share = self._usage[name]
                self._usage[name] = whole + seconds, share + seconds / sharing

    def finish(self, worker: Worker, reply: Reply) -> None:
        self._count_usage()
        task, (whole, share) = worker.tasks.pop(reply.stage), self._usage.pop(reply.stage)
        with suppress(OSError):  # a full disk is reported by the work that needs it
            record_rate(self._store, worker.device, task.stage, *reply.timed, runs=whole / share)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.dismiss()
        for worker in self.workers.values():
            while not worker.has_left(1):
                continue
        self.workers.clear()

    def kill(self) -> None:
        for worker in self.workers.values():
            worker.process.kill()
