"""Faster convolutions behind the same modules and checkpoints."""

import torch

from harness.learn.backend import Backend
from harness.learn.layers import Operations
from harness.learn.speedups import TRITON


def operations(backend: Backend, suits_triton: bool = True) -> Operations:
    """For networks made of 3×3 convolutions. On a CPU, Winograd in fp32 gains more than bf16 does."""
    if not (backend.on_gpu or backend.plain):
        from harness.learn.kernels.cpu import CpuKernels

        return CpuKernels(torch.float32)
    if suits_triton and TRITON in backend.speedups:
        from harness.learn.kernels.gpu.trial import TriedKernels

        return TriedKernels(backend.dtype)
    return Operations(backend.dtype)
