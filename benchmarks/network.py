"""The IMPALA network alone on each path that this machine has, with a profile of its update."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor

from benchmarks.common import ON_GPU, own_backend
from harness.learn.networks import encoders
from harness.learn.ppo.network import ActorCritic
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.optimiser import Adam, Flat, clip_norm

BATCHES = (32, 120, 2048, 4096) if ON_GPU else (1, 32, 120, 512)
PROFILED = BATCHES[2]


def _paths() -> Iterator[tuple[str, Backend, ActorCritic]]:
    for name in ("plain", "default", "triton")[: 2 + ON_GPU]:
        with patch.dict(os.environ, HARNESS_TRITON=str(int(name == "triton"))):
            backend = own_backend(plain=name == "plain")
            net = ActorCritic(encoders.Impala((64, 64, 3), backend), 15, backend, seed=0).to(backend.device)
        yield f"{name} ({type(net.stacks.ops).__name__})", backend, net


def _update(backend: Backend, net: ActorCritic, adam: Adam, frames: Tensor) -> Tensor:
    [gradient], loss = backend.gradients(
        lambda part: net.packed(part).square().sum(1), adam.parameters, frames
    )
    adam.step(clip_norm(gradient, 0.5))
    return loss


def _milliseconds(work: Callable[[], Tensor]) -> float:
    """Until the host has the result. The first calls compile and capture."""
    times = []
    for _ in range(30 if ON_GPU else 8):
        began = time.perf_counter()
        work().cpu()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[3:])


def _print_profile(work: Callable[[], Tensor]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work().cpu()
    print(profile.key_averages().table("self_device_time_total", row_limit=15, max_name_column_width=60))


def network() -> None:
    for name, backend, net in _paths():
        update = backend.graphed(partial(_update, backend, net, Adam(Flat(net.parameters()), 1e-6)))
        act = backend.graphed(partial(backend.infer, net.packed))
        with backend.own_stream():
            for count in BATCHES:
                frames = torch.randint(256, (count, 64, 64, 3), dtype=torch.uint8, device=backend.device)
                acting, updating = (_milliseconds(partial(work, frames)) for work in (act, update))
                print(
                    f"{name}, {count} frames: {acting:.2f} ms to act, {updating:.2f} ms to update", flush=True
                )
                if count == PROFILED and backend.speedups:
                    _print_profile(partial(update, frames))
