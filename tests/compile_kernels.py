"""Runs the IMPALA network on a stand-in for the CUDA driver, so that each launch only compiles."""

import re
from functools import partial
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from harness.learn.impala import impala_stacks
from harness.learn.kernels.gpu import GpuKernels

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)


def only_compile(kernel, grid, *arguments, **options):
    binary = kernel.warmup(*arguments, grid=grid, **options)
    ptx = binary.asm["ptx"]
    assert "atom." not in ptx and ("wgmma" in ptx or binary.name == "unpool")
    assert binary.metadata.shared <= 227 << 10
    # Unlike the interpreter, the compiler can mistake a row that a loop hands on for its first value.
    assert not re.search(r"tt\.dot (%\w+, )?%cst", binary.asm["ttir"])
    print(binary.name)


triton.JITFunction.__getitem__ = lambda kernel, grid: partial(only_compile, kernel, grid)
stacks = impala_stacks(3, GpuKernels(torch.bfloat16), takes_frames=True)
for dtype in (torch.uint8, torch.float32):
    stacks(torch.zeros(2, 64, 64, 3, dtype=dtype)).sum().backward()
