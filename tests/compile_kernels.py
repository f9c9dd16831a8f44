"""Runs the IMPALA network on a stand-in for the CUDA driver, so that each launch only compiles."""

import re
import subprocess
from functools import partial
from pathlib import Path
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


def read_before_written(cubin):
    """The first sum of a uniform register that nothing above it sets, as ptxas 12.8 can leave behind."""
    Path("kernel.cubin").write_bytes(cubin)
    listing = subprocess.check_output([triton.knobs.nvidia.nvdisasm.path, "-c", "kernel.cubin"], text=True)
    written = set()
    for operation, target, sources in re.findall(r"([\w.]+) (?:UP\w, )?UR(\d+), (.*);", listing):
        if operation.startswith("UIADD") and not set(map(int, re.findall(r"UR(\d+)", sources))) <= written:
            return f"{operation} UR{target}, {sources}"
        written |= {int(target), int(target) + (".64" in operation or ".WIDE" in operation)}
    return None


def only_compile(kernel, grid, *arguments, **options):
    binary = kernel.warmup(*arguments, grid=grid, **options)
    ptx = binary.asm["ptx"]
    assert "atom." not in ptx and ("wgmma" in ptx or binary.name == "unpool")
    assert binary.metadata.shared <= 227 << 10
    # Unlike the interpreter, the compiler can mistake a row that a loop hands on for its first value.
    constants = re.findall(r"tt\.dot (%\w+, )?%cst", binary.asm["ttir"])
    assert len(constants) <= (binary.name == "gradients")  # whose ones sum the bias's gradient
    assert not (unset := read_before_written(binary.asm["cubin"])), unset
    print(binary.name)


triton.JITFunction.__getitem__ = lambda kernel, grid: partial(only_compile, kernel, grid)
stacks = impala_stacks(3, GpuKernels(torch.bfloat16), takes_frames=True)
for dtype in (torch.uint8, torch.float32):
    stacks(torch.zeros(2, 64, 64, 3, dtype=dtype)).sum().backward()
