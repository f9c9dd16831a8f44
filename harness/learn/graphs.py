"""Replays a function of tensors as a CUDA graph."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

WARM_UP_CALLS = 2
MAX_GRAPHS = 32
# Compiling patches torch for the whole process, and only one capture may be under way at a time.
_preparing = threading.RLock()


@dataclass
class _Recording:
    inputs: list[Tensor]
    calls: int = 0
    replay: Callable[[], Tensor] | None = None


def capture(function: Callable[[], Tensor]) -> Callable[[], Tensor]:
    graph = torch.cuda.CUDAGraph()
    gc.disable()  # a collection might free a finished neighbour's graph, which CUDA forbids while capturing
    try:
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            output = function()
    finally:
        gc.enable()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def collect_garbage() -> None:
    """A finished learner refers to itself, so only a collection frees its frames and graphs."""
    with _preparing:
        gc.collect()


class Graphed:
    """The first calls run as they are, so warming up does real work and changes no result."""

    def __init__(
        self, function: Callable[..., Tensor], branch: Callable[[], Hashable], check: Callable[[], None]
    ) -> None:
        self._function, self._branch, self._check = function, branch, check
        self._recordings: OrderedDict[Hashable, _Recording] = OrderedDict()

    def __call__(self, *tensors: Tensor) -> Tensor:
        self._check()
        key = (self._branch(), *((tensor.shape, tensor.dtype) for tensor in tensors))
        if key not in self._recordings:
            self._recordings[key] = _Recording([torch.empty_like(tensor) for tensor in tensors])
            if len(self._recordings) > MAX_GRAPHS:
                self._recordings.popitem(last=False)
        self._recordings.move_to_end(key)
        recording = self._recordings[key]
        for fixed, tensor in zip(recording.inputs, tensors, strict=True):
            fixed.copy_(tensor)
        if recording.replay is None:
            with _preparing:
                recording.calls += 1
                if recording.calls <= WARM_UP_CALLS:
                    return self._function(*recording.inputs).clone()
                recording.replay = capture(lambda: self._function(*recording.inputs))
        return recording.replay().clone()
