"""Tries each kernel against torch before it is relied on.

NVIDIA's assembler has turned correct kernels into wrong ones, and each release of Triton brings its own.
One binary serves every batch size, so a trial on three images runs the code that training will.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harness.errors import describe
from harness.learn.networks.kernels.gpu import GpuKernels
from harness.learn.networks.layers import Operations
from harness.learn.runtime.speedups import TRITON, SpeedupFailed

TOLERANCE = 0.02  # of each result's norm; rounding to bf16 makes about a tenth of that


class Case(NamedTuple):
    """All that decides which binaries an operation runs."""

    name: str
    image: torch.Size
    dtype: torch.dtype
    device: torch.device
    weight: torch.Size
    pad: int


def _draw(*shape: int, seed: int) -> Tensor:
    """Exact in half precision, so that both sides begin from the same numbers."""
    return torch.randint(-127, 128, shape, generator=torch.Generator().manual_seed(seed)) / 64


@torch.enable_grad()
@torch.autocast("cpu", enabled=False)
def _results(ops: Operations, case: Case, x: Tensor) -> list[Tensor]:
    outputs, inputs = case.weight[:2]
    convs = [
        nn.utils.skip_init(nn.Conv2d, inputs, outputs, 3, padding=case.pad)
        for _ in range(1 + (case.name == "residual"))
    ]
    parameters = [parameter for conv in convs for parameter in conv.parameters()]
    for seed, parameter in enumerate(parameters, 2):
        parameter.data = _draw(*parameter.shape, seed=seed).to(x.device)
    sources = [*parameters, *([] if case.name == "stem" else [x.requires_grad_()])]
    y = (
        ops.convolve(x, convs[0], relu=True)
        if case.name == "convolve_relu"
        else getattr(ops, case.name)(x, *convs)
    )
    gradients = torch.autograd.grad(y, sources, _draw(*y.shape, seed=1).to(y))
    return [result.detach().float().cpu() for result in (y, *gradients)]


@cache
def _problem(half: torch.dtype, case: Case) -> str | None:
    x = _draw(3, *case.image, seed=0)
    x = x * 64 + 128 if case.name == "stem" else x
    expected = _results(Operations(torch.float32), case, x.clone())
    try:
        found = _results(GpuKernels(half), case, x.to(case.device, case.dtype))
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # from Triton, the C compiler, the assembler or the device
        return describe(error, brief=True)
    agree = all((a - b).norm() <= TOLERANCE * b.norm() for a, b in zip(found, expected, strict=True))
    return None if agree else f"wrong results from {case.name} on {tuple(case.image)}"


class TriedKernels(GpuKernels):
    def trusts(self, name: str, x: Tensor, conv: nn.Conv2d) -> bool:
        case = Case(name, x.shape[1:], x.dtype, x.device, conv.weight.shape, int(conv.padding[0]))
        if problem := _problem(self.dtype, case):
            raise SpeedupFailed(TRITON, problem)
        return True
