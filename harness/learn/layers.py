"""Convolution and pooling, in torch's operations or in our kernels. The parameters are the same for both."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolve(x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor | None, pad: int, relu: bool) -> Tensor:
    y = functional.conv2d(x.relu() if relu else x, weight, bias, padding=pad)
    return y if skip is None else y.add_(skip)


def pool(x: Tensor) -> Tensor:
    """With TensorFlow's SAME padding: after the last row and column alone, unless their number is odd."""
    return functional.max_pool2d(x, 3, 2, padding=x.shape[-1] % 2, ceil_mode=True)


@dataclass(frozen=True)
class Operations:
    dtype: torch.dtype
    convolve: Callable[[Tensor, Tensor, Tensor, Tensor | None, int, bool], Tensor] = convolve
    pool: Callable[[Tensor], Tensor] = pool

    @property
    def are_torchs(self) -> bool:
        """Whether there is anything left for `torch.compile` to fuse."""
        return self.convolve is convolve

    def images(self, frames: Tensor) -> Tensor:
        """From (items, height, width, channels) in 0..255 to channels-last images in 0..1."""
        return (frames / 255).to(self.dtype).permute(0, 3, 1, 2)


def precision(like: Tensor, dtype: torch.dtype) -> torch.autocast:
    kind = "cuda" if like.is_cuda else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)


class Conv3x3(nn.Conv2d):
    def __init__(
        self, inputs: int, outputs: int, ops: Operations, pad: int = 1, relu_first: bool = False
    ) -> None:
        super().__init__(inputs, outputs, 3, padding=pad)
        self.ops, self.pad, self.relu_first = ops, pad, relu_first

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        assert self.bias is not None
        return self.ops.convolve(x, self.weight, self.bias, skip, self.pad, self.relu_first)
