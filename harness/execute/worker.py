"""A process that does tasks for a supervisor: one device, and a thread for each task."""

import ctypes
import gc
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

import torch

from harness.errors import InputError, StageError, describe
from harness.execute.machine import gpu_problem, usable_cores
from harness.execute.messages import PULSE_SECONDS, Greeting, Outcome, Pulse, Reply
from harness.execute.runner import Runner
from harness.learn.runtime.backend import Backend, Interrupted
from harness.learn.runtime.checkpoints import Unreadable
from harness.learn.runtime.graphs import collect_garbage
from harness.learn.runtime.speedups import SpeedupFailed, is_device_error
from harness.plan.tasks import Task
from harness.store import Store, files
from harness.store.locks import LostLock


def _attempt(task: Task, store: Store, backend: Backend) -> Reply:
    name, runner = task.stage.name, Runner(task, store, backend)
    folder = store.stage(name)
    with folder.claim() as claimed:
        if not claimed or folder.failure():
            return Reply(name, Outcome.ELSEWHERE)
        try:
            with backend.own_stream():
                runner.run()
        except Interrupted:
            folder.log("stopped")
            return Reply(name, Outcome.STOPPED)
        except LostLock:
            return Reply(name, Outcome.ELSEWHERE)
        except (StageError, InputError) as error:
            folder.record_crash(str(error), final=not isinstance(error, Unreadable))
            return Reply(name, Outcome.CRASHED, str(error))
        except (Exception, SystemExit) as error:
            if files.is_disk_full(error):
                raise
            folder.log(traceback.format_exc().rstrip())
            if is_device_error(error) or isinstance(error, SpeedupFailed):
                raise  # a neighbour may be the cause
            backend.wait()  # Triton and cuBLAS report a spoilt device as a plain error, and this does not
            folder.record_crash(describe(error))
            return Reply(name, Outcome.CRASHED, describe(error))
    return Reply(name, Outcome.DONE, timed=(runner.units_timed, runner.seconds_timed))


def reuse_freed_memory() -> None:
    """By default glibc returns each freed activation to the system, so the next one faults its pages in."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)


def main() -> None:
    gc.freeze()  # so that collecting after each task passes over torch's own objects
    connection = Connection(int(sys.argv[1]))
    store, number, plain, failed_speedups, needs_gpu = connection.recv()
    if problem := gpu_problem(needs_gpu, number):
        connection.send(Greeting(0, 0, "", problem))
        return
    reuse_freed_memory()
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    backend = Backend(f"cuda:{number}" if gpus else "cpu", max(1, usable_cores() // max(gpus, 1)), plain)
    backend = backend.without(*failed_speedups)
    signal.signal(signal.SIGTERM, lambda *_: backend.stop())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    sending, failed = threading.Lock(), threading.Event()

    def do(task: Task) -> None:
        try:
            reply = _attempt(task, store, backend)
            collect_garbage()
        except OSError as error:
            reply = Reply(task.stage.name, Outcome.STORE_FAILED, str(error))
        except BaseException as error:  # without a reply, the supervisor would wait for ever
            speedup = error.speedup if isinstance(error, SpeedupFailed) else None
            reply = Reply(task.stage.name, Outcome.WORKER_FAILED, describe(error), failed_speedup=speedup)
            failed.set()
        with sending, suppress(OSError):
            connection.send(reply)

    threads: dict[str, threading.Thread] = {}
    with suppress(EOFError, OSError):  # the supervisor is gone
        memory = torch.cuda.get_device_properties(number).total_memory if gpus else 0
        connection.send(Greeting(gpus, memory, backend.label))
        while True:
            if connection.poll(PULSE_SECONDS):
                task = connection.recv()
                threads[task.stage.name] = thread = threading.Thread(target=do, args=(task,))
                thread.start()
            threads = {name: thread for name, thread in threads.items() if thread.is_alive()}
            active = [name for name, thread in threads.items() if thread.ident in backend.active_threads]
            backend.active_threads.clear()
            if active:
                with sending:
                    connection.send(Pulse(active))
    backend.stop()
    for thread in threads.values():
        thread.join()
    if failed.is_set():
        gc.freeze()  # after a device error, freeing a learner's pinned memory would abort with a C++ trace
    else:
        gc.unfreeze()  # or a plug-in's open files would lose their last lines, and Triton would report leaks
