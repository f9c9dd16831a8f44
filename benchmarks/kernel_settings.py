"""Tunes the Triton kernels' `SETTINGS`: compiles the variants in parallel, then times them one at a time."""

import itertools
import multiprocessing
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
import triton
from torch import Tensor, nn
from triton.backends.compiler import GPUTarget

from harness.execute.machine import usable_cores
from harness.learn.networks.impala import ImpalaEncoder
from harness.learn.networks.kernels.gpu import GpuKernels, launches
from harness.learn.networks.kernels.gpu.launches import Setting

PROGRAMS, WARPS, STAGES = (60, 120, 256, 512, 1024, 2048), (4, 8), (1, 2, 3, 4)
# The network, the batch, whether it learns, and roughly how many thousand such passes an average run makes.
WORKLOADS = (
    ("impala", 64, False, 400),
    ("impala", 120, True, 100),
    ("impala", 2048, True, 70),
    ("sac", 1024, True, 2),
)
_LAUNCHING = ("forward", "backward", "pooled", "stem_backward")
REPEATS = 5
_graphs: list[torch.cuda.CUDAGraph] = []  # kept, so that they can share one pool of memory


class Call(NamedTuple):
    key: tuple[str, int]  # in SETTINGS
    work: Callable[[], Any]

    def with_setting(self, setting: Setting) -> Any:
        with patch.dict(launches.SETTINGS, {self.key: setting}):
            return self.work()


def forward_pass(kernels: GpuKernels, network: str, frames: Tensor) -> Tensor:
    if network == "impala":
        return ImpalaEncoder((64, 64, 3), kernels).to(frames.device, memory_format=torch.channels_last)(
            frames
        )
    convs = nn.Sequential(nn.Conv2d(9, 32, 3, 2), *(nn.Conv2d(32, 32, 3) for _ in range(3)))
    first, *others = convs.to(frames.device, memory_format=torch.channels_last)
    hidden = first(kernels.images(frames).float()).to(kernels.dtype)
    for conv in others:
        hidden = kernels.convolve(hidden, conv, relu=True)
    return hidden


def kernel_calls(network: str, count: int, learns: bool, device: str) -> list[Call]:
    """What one pass through a network launches."""
    kernels, calls = GpuKernels(torch.bfloat16), []

    def record(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with patch("harness.learn.networks.kernels.gpu.KernelCall", wraps=launches.KernelCall) as launch:
            result = method(*arguments, **options)
        kernel, channels, _ = launch.call_args.args
        calls.append(Call((kernel.__name__, channels), partial(method, *arguments, **options)))
        return result

    for name in _LAUNCHING:
        setattr(kernels, name, partial(record, getattr(kernels, name)))
    shape = (count, 64, 64, 3) if network == "impala" else (count, 84, 84, 9)
    output = forward_pass(kernels, network, torch.randint(256, shape, dtype=torch.uint8, device=device))
    if learns:
        output.backward(torch.randn_like(output))
    return calls


def compile_instead_of_launching(inspect: Callable[[Any], None] = lambda binary: None) -> None:
    """From now on, this process compiles each launch for an H100 into Triton's cache, and needs no GPU."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.__getitem__ = lambda kernel, grid: (
        lambda *arguments, **options: inspect(kernel.warmup(*arguments, grid=grid, **options))
    )


@cache
def _calls_to_compile() -> list[Call]:
    with patch.object(triton.JITFunction, "__getitem__"):  # launch nothing
        return [call for network in ("impala", "sac") for call in kernel_calls(network, 2, True, "cpu")]


def _compile(key: tuple[str, int], warps: int, stages: int) -> None:
    for call in _calls_to_compile():
        if call.key == key:
            call.with_setting(Setting(1, warps, stages))


def compile_variants() -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(usable_cores(), context, compile_instead_of_launching) as pool:
        list(pool.map(_compile, *zip(*itertools.product(launches.SETTINGS, WARPS, STAGES), strict=True)))


def _microseconds(work: Callable[[], Any]) -> float:
    graph, times = torch.cuda.CUDAGraph(), []
    graph.capture_begin(_graphs[0].pool() if _graphs else None)
    for _ in range(REPEATS):
        work()
    graph.capture_end()
    _graphs.append(graph)
    for _ in range(2):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()  # so that the next replay is queued before the clock starts
        start.record(), graph.replay(), end.record(), end.synchronize()
        times.append(1000 * start.elapsed_time(end) / REPEATS)
    return min(times)


def _first(result: Any) -> Tensor:
    return (result[0] if isinstance(result, tuple) else result).float()


def timings() -> Iterator[tuple[tuple[Any, ...], tuple[str, int], Setting, float]]:
    """Each kernel's microseconds in a pass of each workload, under each setting that gives right results."""
    for workload in WORKLOADS:
        calls = defaultdict(list)
        for call in kernel_calls(*workload[:3], "cuda"):
            calls[call.key].append(call)
        for key, own in calls.items():
            expected = _first(own[0].work())
            for setting in itertools.starmap(Setting, itertools.product(PROGRAMS, WARPS, STAGES)):
                try:
                    found = [call.with_setting(setting) for call in own]
                except triton.OutOfResources:
                    continue
                if (_first(found[0]) - expected).norm() <= 0.01 * expected.norm():
                    with patch.dict(launches.SETTINGS, {key: setting}):
                        yield (
                            workload,
                            key,
                            setting,
                            _microseconds(lambda own=own: [call.work() for call in own]),
                        )


def main() -> None:
    compile_variants()
    costs, seen = defaultdict(Counter), defaultdict(list)
    with torch.cuda.stream(torch.cuda.Stream()):
        for workload, key, setting, microseconds in timings():
            costs[key][setting] += workload[3] * microseconds
            seen[key].append(setting)
    for key, cost in costs.items():
        always_right = [
            setting for setting in cost if seen[key].count(setting) == max(map(seen[key].count, cost))
        ]
        best = min(always_right, key=cost.get)
        print(
            f"    {key}: Setting{tuple(best)},  # {cost[best] / cost[launches.SETTINGS[key]]:.0%} of the time"
        )


if __name__ == "__main__":
    main()
