"""What the convolutional networks are made of, in torch's operations. `kernels` has faster versions."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def pool(x: Tensor) -> Tensor:
    """With TensorFlow's SAME padding: after the last row and column alone, unless their number is odd."""
    return functional.max_pool2d(x, 3, 2, padding=x.shape[-1] % 2, ceil_mode=True)


def flatten(images: Tensor) -> Tensor:
    """In the order in which channels-last images lie in memory."""
    return images.permute(0, 2, 3, 1).flatten(1)


class Operations:
    is_compilable = True  # whether these are torch's own operations, which `torch.compile` can fuse

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def images(self, frames: Tensor) -> Tensor:
        """From (items, height, width, channels) in 0..255 to channels-last images in 0..1."""
        return (frames / 255).to(self.dtype).permute(0, 3, 1, 2)

    def convolve(self, x: Tensor, conv: nn.Conv2d, relu: bool = False) -> Tensor:
        """With `relu`, the input passes through a ReLU first."""
        return functional.conv2d(x.relu() if relu else x, conv.weight, conv.bias, conv.stride, conv.padding)

    def residual(self, x: Tensor, first: nn.Conv2d, second: nn.Conv2d) -> Tensor:
        return self.convolve(self.convolve(x.relu(), first).relu(), second) + x

    def shrink(self, x: Tensor, conv: nn.Conv2d) -> Tensor:
        return pool(self.convolve(x, conv))

    def stem(self, frames: Tensor, conv: nn.Conv2d) -> Tensor:
        return self.shrink(self.images(frames), conv)


def precision(like: Tensor, dtype: torch.dtype) -> torch.autocast:
    kind = "cuda" if like.is_cuda else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)


class Conv3x3(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, ops: Operations) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        self.ops = ops

    def forward(self, x: Tensor) -> Tensor:
        return self.ops.convolve(x, self)
