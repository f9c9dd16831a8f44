"""Faster convolutions behind the same modules and checkpoints."""

import os

import torch

from harness.learn.backend import Backend
from harness.learn.layers import Operations


def operations(backend: Backend) -> Operations:
    """For networks made of 3×3 convolutions. On a CPU, Winograd in fp32 gains more than bf16 does."""
    if backend.plain or (backend.on_gpu and os.environ.get("HARNESS_TRITON") != "1"):
        return Operations(backend.dtype)
    if backend.on_gpu:
        from harness.learn.kernels import gpu

        return Operations(backend.dtype, gpu.convolve, gpu.pool)
    from harness.learn.kernels import cpu

    return Operations(torch.float32, cpu.convolve, cpu.pool)
