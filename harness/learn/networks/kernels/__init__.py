"""Faster convolutions behind the same modules and checkpoints."""

import torch

from harness.learn.networks.layers import Operations
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.speedups import TRITON


def operations(backend: Backend, suits_triton: bool = True) -> Operations:
    """For networks made of 3×3 convolutions. On a CPU, Winograd in fp32 gains more than bf16 does."""
    if not (backend.on_gpu or backend.plain):
        from harness.learn.networks.kernels.cpu import CpuKernels

        return CpuKernels(torch.float32)
    if suits_triton and TRITON in backend.speedups:
        from harness.learn.networks.kernels.gpu.trial import TriedKernels

        return TriedKernels(backend.dtype)
    return Operations(backend.dtype)
