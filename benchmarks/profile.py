"""Where the time of one iteration goes: how long the GPU is busy, and in which kernels."""

import tempfile
import time
from collections import Counter

import torch

from benchmarks.common import ON_GPU, learner_for, own_backend
from harness.store import Store

_SHOWN = 8
_WORK = {
    "PPO on Heist": ["game=heist", "method=ppo"],
    "ExDA": ["game=heist", "method=exda", "augmentation=random_conv", "exda.frames=7680"],
}


def profile() -> None:
    backend = own_backend()
    activity = torch.profiler.ProfilerActivity.CUDA if ON_GPU else torch.profiler.ProfilerActivity.CPU
    for name, overrides in _WORK.items():
        with tempfile.TemporaryDirectory() as folder, backend.own_stream():
            learner = learner_for(
                [*overrides, *["ppo.rollout=4", "exda.frames=64"] * (not ON_GPU)], Store(folder), backend
            )
            for _ in range(3):  # the first compiles and captures
                began = time.perf_counter()
                learner.advance(10**12)
                seconds = time.perf_counter() - began
            with torch.profiler.profile(activities=[activity]) as profiler:
                learner.advance(10**12)
        spent = Counter()
        for event in profiler.key_averages():
            spent[event.key[:70]] += (
                event.self_device_time_total if ON_GPU else event.self_cpu_time_total
            ) / 1000
        print(
            f"{name} on {backend.path}: {1000 * seconds:.0f} ms an iteration, {spent.total():.0f} in kernels"
        )
        for kernel, milliseconds in spent.most_common(_SHOWN):
            print(f"{milliseconds:8.1f} ms  {kernel}")
