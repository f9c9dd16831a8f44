"""Compiles every launch of the IMPALA network and of SAC's encoder for an H100, and inspects the binaries."""

import re
import subprocess
from pathlib import Path

import torch
import triton

from benchmarks.kernel_settings import compile_instead_of_launching, forward_pass
from harness.learn.networks.kernels.gpu import GpuKernels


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


def inspect(binary):
    ptx = binary.asm["ptx"]
    assert "atom." not in ptx and ("wgmma" in ptx or binary.name == "unpool")
    assert binary.metadata.shared <= 227 << 10
    # Unlike the interpreter, the compiler can mistake a row that a loop hands on for its first value.
    constants = re.findall(r"tt\.dot (%\w+, )?%cst", binary.asm["ttir"])
    assert len(constants) <= (binary.name == "gradients")  # whose ones sum the bias's gradient
    assert not (unset := read_before_written(binary.asm["cubin"])), unset
    print(binary.name)


compile_instead_of_launching(inspect)
for network, shape in (("impala", (2, 64, 64, 3)), ("sac", (2, 84, 84, 9))):
    for dtype in (torch.uint8, torch.float32):
        forward_pass(GpuKernels(torch.bfloat16), network, torch.zeros(shape, dtype=dtype)).sum().backward()
