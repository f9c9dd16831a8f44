"""A plug-in whose methods go wrong on purpose."""

import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import torch

from harness import Method, register
from harness.learn.runtime.speedups import TRITON, SpeedupFailed


@register("faulty")
class Faulty(Method):
    augments = False
    fault: str = "none"

    def loss(self, batch):
        return super().loss(batch) * (float("nan") if self.fault == "nan" else 1)

    def before_update(self):
        if self.fault == "error":
            raise KeyError("made up")
        if self.fault == "exit":
            sys.exit("given up")
        if self.fault == "hang once" and not Path("hung").exists():
            Path("hung").touch()
            time.sleep(1000)
        if self.fault == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)


@register("spoiler")
class Spoiler(Method):
    """Fails as a GPU does, once a neighbour has work that it has not saved."""

    augments = False

    def before_update(self):
        while not list(Path("runs").glob("stages/*/progress.json")):
            time.sleep(0.1)
        raise torch.AcceleratorError("CUDA error: made up")


@register("hungry")
class Hungry(Method):
    """Fits only while no other task has a thread in its process."""

    augments = False

    def before_update(self):
        if sum(thread.name.startswith("Thread-") for thread in threading.enumerate()) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory: made up")


@register("gated")
class Gated(Method):
    """Plain PPO that crawls while the file named by GATE exists, so that a test can catch it at work."""

    augments = False

    def before_update(self):
        for _ in range(20):
            if Path(os.environ.get("GATE", "/nonexistent")).exists():
                time.sleep(0.1)


@register("reads_the_host", graph_depends_on=())
class ReadsTheHost(Method):
    """Asks for a CUDA graph, and cannot be captured in one."""

    augments = False

    def loss(self, batch):
        return super().loss(batch) * (1 + 0 * torch.rand(1, device=batch.frames.device).item())


@register("bad_kernel")
class BadKernel(Method):
    """Spoils the device as a miscompiled kernel does, unless its worker was told to leave Triton out."""

    augments = False

    def setup(self):
        stack = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
        if not any(TRITON in frame.f_locals.get("failed_speedups", ()) for frame, _ in stack):
            self.context.backend.speedups, self.context.backend.wait = frozenset([TRITON]), self.fault
            raise SpeedupFailed(TRITON, "an illegal memory access")

    def fault(self):
        raise torch.AcceleratorError("CUDA error: made up")
