"""Replays a function of tensors as a CUDA graph."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from harness.errors import describe
from harness.learn.runtime.speedups import COMPILE, GRAPHS, SpeedupFailed

T = TypeVar("T")  # a tensor, or None
WARM_UP_CALLS = 2
MAX_GRAPHS = 32
# Compiling patches torch for the whole process, and only one capture may be under way at a time.
preparing = threading.RLock()
_inside = ContextVar("inside_a_graphed_function", default=False)
_abandoned: list[torch.cuda.CUDAGraph] = []  # torch's allocators still point to a graph whose capture failed


@dataclass
class _Recording:
    inputs: list[Tensor]
    calls: int = 0
    graph: torch.cuda.CUDAGraph | None = None
    output: Tensor | None = None


def capture(function: Callable[[], Any], pool: Any) -> tuple[torch.cuda.CUDAGraph, Any]:
    """`torch.cuda.graph` would first wait for the whole device and free the neighbours' spare memory."""
    graph, pool = torch.cuda.CUDAGraph(), pool or torch.cuda.graph_pool_handle()
    with ExitStack() as undo:
        gc.disable()  # a collection might free a neighbour's graph, which CUDA forbids while capturing
        undo.callback(gc.enable)
        # Each graph gets a cuBLAS workspace of its own, since a shared one is freed with the first graph.
        torch._C._cuda_clearCublasWorkspaces()
        undo.callback(torch._C._cuda_clearCublasWorkspaces)
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            output = function()
            graph.capture_end()
        except BaseException:
            _abandon(graph, pool)
            raise
        return graph, output


def _abandon(graph: torch.cuda.CUDAGraph, pool: Any) -> None:
    """End a failed capture. That raises too, which must not hide the cause, and skips torch's tidying."""
    _abandoned.append(graph)
    with suppress(RuntimeError):
        graph.capture_end()
    with suppress(RuntimeError):  # or the allocator would never free memory again
        torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
    with suppress(RuntimeError):  # torch's random generator is usable again only after a whole capture
        blank = torch.cuda.CUDAGraph()
        blank.capture_begin(capture_error_mode="thread_local")
        torch.zeros(1, device="cuda")
        blank.capture_end()


def collect_garbage() -> None:
    """A finished learner refers to itself, so only a collection frees its frames and graphs."""
    with preparing:
        gc.collect()
        torch.cuda.empty_cache()


def only_when_graphed(compiled: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiler waits for the whole device, which outside the lock would spoil a neighbour's capture."""
    return lambda *arguments: (compiled if _inside.get() else function)(*arguments)


def _own(output: Any) -> Any:
    """The next replay overwrites a graph's output."""
    return None if output is None else output.clone()


class Graphed(Generic[T]):
    """The first calls run as they are, so warming up does real work and changes no result.

    The graphs of all branches share one pool of memory, or a bandit would hold a minibatch's activations for
    each arm. That is safe in any order, as they run one at a time and each output is copied at once.
    """

    def __init__(
        self,
        function: Callable[..., T],
        branch: Callable[[], Hashable],
        check: Callable[[], None],
    ) -> None:
        self._function, self._branch, self._check = function, branch, check
        self._recordings: OrderedDict[Hashable, _Recording] = OrderedDict()

    def __call__(self, *tensors: Tensor) -> T:
        self._check()
        key = (self._branch(), *((tensor.shape, tensor.dtype) for tensor in tensors))
        if key not in self._recordings:
            self._recordings[key] = _Recording([torch.empty_like(tensor) for tensor in tensors])
            if len(self._recordings) > MAX_GRAPHS:
                with preparing:  # CUDA forbids freeing a graph during a neighbour's capture
                    self._recordings.popitem(last=False)
        self._recordings.move_to_end(key)
        recording = self._recordings[key]
        for fixed, tensor in zip(recording.inputs, tensors, strict=True):
            fixed.copy_(tensor)
        if recording.graph is None:
            with preparing, ExitStack() as undo:
                undo.callback(_inside.reset, _inside.set(True))
                recording.calls += 1
                if recording.calls <= WARM_UP_CALLS:
                    return _own(self._warm_up(recording.inputs))
                recording.graph, recording.output = self._capture(recording.inputs)
        recording.graph.replay()
        return _own(recording.output)

    def _warm_up(self, inputs: list[Tensor]) -> T:
        try:
            return self._function(*inputs)
        except Exception as error:
            if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
                raise SpeedupFailed(COMPILE, describe(error, brief=True)) from error
            raise

    def _capture(self, inputs: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, Any]:
        # torch refuses a pool whose graphs are all gone, so it is taken from a living one.
        pool = next((other.graph.pool() for other in self._recordings.values() if other.graph), None)
        try:
            return capture(lambda: self._function(*inputs), pool)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # the same call has just worked uncaptured
            raise SpeedupFailed(GRAPHS, describe(error, brief=True)) from error
