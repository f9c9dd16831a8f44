"""Tries each kernel against torch before it is relied on.

NVIDIA's assembler has turned correct kernels into wrong ones, and each release of Triton brings its own.
One binary serves every batch size, so a trial on three images runs the code that training will.
"""

import warnings
from functools import cache

import torch
from torch import Tensor, nn
from triton import TritonError

from harness.learn.kernels.gpu import GpuKernels
from harness.learn.layers import Operations

TOLERANCE = 0.02  # of each result's norm; rounding to bf16 makes about a tenth of that


def _draw(*shape: int, seed: int) -> Tensor:
    """Exact in half precision, so that both sides begin from the same numbers."""
    return torch.randint(-127, 128, shape, generator=torch.Generator().manual_seed(seed)) / 64


@torch.enable_grad()
@torch.autocast("cpu", enabled=False)
def _results(ops: Operations, name: str, x: Tensor, weight: torch.Size, pad: int) -> list[Tensor]:
    convs = nn.ModuleList(
        nn.Conv2d(weight[1], weight[0], 3, padding=pad) for _ in range(2 if name == "residual" else 1)
    )
    for seed, parameter in enumerate(convs.parameters(), 2):
        parameter.data = _draw(*parameter.shape, seed=seed).to(x.device)
    sources = [*convs.parameters(), *([] if name == "stem" else [x.requires_grad_()])]
    y = getattr(ops, name)(x, *convs)
    gradients = torch.autograd.grad(y, sources, _draw(*y.shape, seed=1).to(y))
    return [result.detach().float().cpu() for result in (y, *gradients)]


@cache
def _passes(
    half: torch.dtype,
    name: str,
    image: torch.Size,
    dtype: torch.dtype,
    device: torch.device,
    weight: torch.Size,
    pad: int,
) -> bool:
    x = _draw(3, *image, seed=0)
    x = x * 64 + 128 if name == "stem" else x
    expected = _results(Operations(torch.float32), name, x.clone(), weight, pad)
    try:
        found = _results(GpuKernels(half), name, x.to(device, dtype), weight, pad)
        if all((a - b).norm() <= TOLERANCE * b.norm() for a, b in zip(found, expected, strict=True)):
            return True
        problem = "gives wrong results"
    except TritonError as error:
        problem = f"does not compile ({type(error).__name__})"
    warnings.warn(
        f"Triton's {name} on {tuple(image)} {problem} here, so torch's takes its place", stacklevel=1
    )
    return False


class TriedKernels(GpuKernels):
    def trusts(self, name: str, x: Tensor, conv: nn.Conv2d) -> bool:
        return _passes(self.dtype, name, x.shape[1:], x.dtype, x.device, conv.weight.shape, conv.padding[0])
