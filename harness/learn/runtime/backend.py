"""How the same code runs fast on a GPU and on a CPU.

On a GPU, work is compiled and replayed as CUDA graphs. On a CPU, a batch is cut into slices that fit the
cache; each slice runs on one thread and the results are added in order. That is faster than threading each
operation, and makes results independent of the number of cores.
"""

import copy
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from harness.learn.runtime import speedups
from harness.learn.runtime.diagnostics import Diagnostics, Logged, collecting
from harness.learn.runtime.graphs import Graphed, only_when_graphed
from harness.learn.runtime.optimiser import flat_gradient

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
GRACE_SECONDS = 3.0


class Interrupted(Exception):
    """A stop was asked for, and the present iteration is too long to wait for."""


class Backend:
    def __init__(self, device: str = "cpu", cores: int = 1, plain: bool = False) -> None:
        self.device, self.cores, self.plain = torch.device(device), cores, plain
        self.on_gpu = self.device.type == "cuda"
        self.speedups = speedups.available(self.device) if self.on_gpu and not plain else frozenset()
        self.dtype = torch.bfloat16 if not plain and self._has_bfloat16() else torch.float32
        self._stops_asked = [math.inf]  # times, in a list that copies made by `without` share
        self.active_threads: set[int] = set()  # those that have done some work since this was last emptied
        self._idle_streams: list[torch.cuda.Stream] = []
        self._urgent_streams: dict[torch.cuda.Stream, torch.cuda.Stream] = {}
        self._choosing_stream = threading.Lock()
        torch.set_num_threads(1)
        self._pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
        if self.on_gpu:
            torch.backends.cudnn.deterministic = True
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = not plain

    def _has_bfloat16(self) -> bool:
        if self.on_gpu:
            return torch.cuda.get_device_capability(self.device)[0] >= 8
        return not {"avx512_bf16", "amx_bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())

    def without(self, *dropped: str) -> "Backend":
        """The same device on a slower path. Compiled code runs only inside graphs, so it goes with them."""
        slower = copy.copy(self)
        slower.speedups = self.speedups.difference(dropped, [speedups.COMPILE] * (speedups.GRAPHS in dropped))
        return slower

    @property
    def path(self) -> str:
        if self.plain or not self.on_gpu:
            return "plain" if self.plain else "fast"
        return "+".join(sorted(self.speedups)) or "eager"

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.on_gpu else "cpu"

    @property
    def label(self) -> str:
        """The kind of device, under which a store keeps the rates that it has measured."""
        kind = f"one {self.name}" if self.on_gpu else f"{self.cores} CPU core{'s' * (self.cores > 1)}"
        return kind + " with --plain" * self.plain

    @property
    def engine_threads(self) -> int:
        """A run sleeps while its engine steps, so that may have every core. One thread is slower than none.

        On a CPU the network takes 50 times as long as the engine, so threads would gain nothing.
        """
        return min(8, self.cores) if self.on_gpu and self.cores > 1 else 0

    def stop(self) -> None:
        self._stops_asked.append(time.monotonic())

    @property
    def stopping(self) -> bool:
        return min(self._stops_asked) < math.inf

    def check(self) -> None:
        """Long work calls this often: it shows that the work goes on, and ends it after a stop."""
        self.active_threads.add(threading.get_ident())
        if time.monotonic() > min(self._stops_asked) + GRACE_SECONDS:
            raise Interrupted

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        """Let this thread's work on the GPU overlap that of its neighbours."""
        if not self.on_gpu:
            yield
            return
        torch.cuda.set_device(self.device)
        # torch hands out 32 streams in turn, and sharing one would put a neighbour's work in our graphs.
        with self._choosing_stream:
            stream = self._idle_streams.pop() if self._idle_streams else torch.cuda.Stream()
        try:
            # Autograd's one thread per device would make the runs wait for each other, even while capturing.
            with torch.cuda.stream(stream), torch.autograd.set_multithreading_enabled(False):
                yield
        finally:
            self._idle_streams.append(stream)

    @contextmanager
    def urgently(self) -> Iterator[None]:
        """Let small work that the host waits for, such as acting, overtake the neighbours' updates."""
        if not self.on_gpu:
            yield
            return
        if (usual := torch.cuda.current_stream(self.device)) not in self._urgent_streams:
            self._urgent_streams[usual] = torch.cuda.Stream(self.device, priority=-1)
        (urgent := self._urgent_streams[usual]).wait_stream(usual)
        try:
            with torch.cuda.stream(urgent):
                yield
        finally:
            usual.wait_stream(urgent)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the device. On a CPU it shares the array's memory."""
        host = torch.from_numpy(array)
        return host.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else host

    def pinned(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """Host memory that a captured graph can copy to and from."""
        return torch.empty(shape, dtype=dtype, pin_memory=self.on_gpu)

    def wait(self) -> None:
        """Until the device has done what this thread asked of it."""
        if self.on_gpu:
            torch.cuda.current_stream(self.device).synchronize()

    def scalar(self, value: float) -> Tensor:
        """A number that captured code may read although it changes."""
        return torch.tensor(value, device=self.device)

    def storage_device(self, size: int) -> torch.device:
        """Where to keep `size` bytes of frames: on the device, if they fit."""
        fits = not self.on_gpu or size < 0.7 * torch.cuda.mem_get_info(self.device)[0]
        return self.device if fits else torch.device("cpu")

    def compiled(self, function: Function) -> Function:
        if speedups.COMPILE not in self.speedups:
            return function
        from torch._inductor.decomposition import decompositions

        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1024
        torch._functorch.config.donated_buffer = False  # PAGrad goes backward twice
        # This entry scatters pooling's gradient with atomic sums. Without it, each pixel gathers its own.
        decompositions.pop(torch.ops.aten.max_pool2d_with_indices_backward.default, None)
        # Autotuning picks reduction orders by timing, which makes runs differ. Each compilation resets the
        # global setting of this name, and torch 2.8 has none.
        options: Any = {name: True for name in ["deterministic"] if hasattr(torch._inductor.config, name)}
        compiled = torch.compile(function, dynamic=False, options=options)
        return only_when_graphed(compiled, function)  # type: ignore[return-value]

    def graphed(self, function: Callable[..., T], branch: Callable[[], Hashable] = tuple) -> Callable[..., T]:
        """`branch` returns the Python values that the work depends on."""
        if speedups.GRAPHS not in self.speedups:
            return function
        return Graphed(function, branch, self.check)

    def _map(self, function: Callable[..., T], tensors: Sequence[Tensor], size: int | None) -> Iterable[T]:
        def run(*parts: Tensor) -> T:
            self.check()
            return function(*parts)

        if self.on_gpu or size is None or len(tensors[0]) <= size:
            return [run(*tensors)]
        self.check()
        count = -(-len(tensors[0]) // size)
        return self._pool.map(run, *(tensor.tensor_split(count) for tensor in tensors))

    def infer(self, function: Callable[..., Tensor], *tensors: Tensor, size: int | None = 16) -> Tensor:
        """Apply a function that treats each row alone, without gradients."""
        parts = list(self._map(torch.no_grad()(function), tensors, size))
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def gradients(
        self,
        losses: Callable[..., Tensor | tuple[Tensor, ...]],
        parameters: Sequence[Tensor],
        *tensors: Tensor,
        size: int | None = 32,
        log: Diagnostics | None = None,
    ) -> tuple[list[Tensor], Tensor]:
        """`losses` gives one or more losses per row. Returns each mean's flat gradient, and their sum."""

        def differentiate(*parts: Tensor) -> tuple[list[Tensor], Logged]:
            with collecting() as logged:
                found = losses(*parts)
            share = len(parts[0]) / len(tensors[0])
            means = [loss.mean() * share for loss in (found if isinstance(found, tuple) else (found,))]
            flats = [flat_gradient(mean, parameters, keep_graph=mean is not means[-1]) for mean in means]
            return [*flats, torch.stack(means).detach().sum()], logged

        results = iter(self._map(differentiate, tensors, size))
        totals, logged = next(results)
        for result, more in results:
            torch._foreach_add_(totals, result)
            logged += more
        if log:
            log.add(logged)
        return totals[:-1], totals[-1]
