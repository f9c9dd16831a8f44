"""Faster convolutions behind the same modules and checkpoints."""

import os
from importlib.util import find_spec

import torch

from harness.learn.backend import Backend
from harness.learn.layers import Operations


def operations(backend: Backend) -> Operations:
    """For networks made of 3×3 convolutions. On a CPU, Winograd in fp32 gains more than bf16 does."""
    if not (backend.on_gpu or backend.plain):
        from harness.learn.kernels.cpu import CpuKernels

        return CpuKernels(torch.float32)
    is_wanted = backend.captures and backend.on_gpu and os.environ.get("HARNESS_TRITON") == "1"
    # They are shaped for Hopper's tensor cores. Earlier ones would need the weights in registers, and spill.
    if is_wanted and torch.cuda.get_device_capability(backend.device)[0] == 9 and find_spec("triton"):
        from harness.learn.kernels.gpu.trial import TriedKernels

        return TriedKernels(backend.dtype)
    return Operations(backend.dtype)
