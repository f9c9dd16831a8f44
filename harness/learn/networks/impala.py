"""IMPALA's encoder."""

import math

from torch import Tensor, nn

from harness.learn.networks.layers import Conv3x3, Operations, flatten, precision


class Residual(nn.Module):
    def __init__(self, channels: int, ops: Operations) -> None:
        super().__init__()
        self.first, self.second = (Conv3x3(channels, channels, ops) for _ in range(2))
        self.ops = ops

    def forward(self, x: Tensor) -> Tensor:
        return self.ops.residual(x, self.first, self.second)


class Stack(nn.Module):
    def __init__(self, inputs: int, channels: int, ops: Operations, takes_frames: bool = False) -> None:
        super().__init__()
        self.conv, self.enter = Conv3x3(inputs, channels, ops), ops.stem if takes_frames else ops.shrink
        self.blocks = nn.Sequential(Residual(channels, ops), Residual(channels, ops))

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.enter(x, self.conv))


class ImpalaEncoder(nn.Sequential):
    def __init__(self, shape: tuple[int, ...], ops: Operations, width: int = 1, pools: bool = False) -> None:
        narrow, wide = 16 * width, 32 * width
        first = Stack(shape[2], narrow, ops, takes_frames=True)
        super().__init__(first, Stack(narrow, wide, ops), Stack(wide, wide, ops))
        self.size, self.ops, self.pools = wide * (1 if pools else math.ceil(shape[0] / 8) ** 2), ops, pools

    def forward(self, frames: Tensor) -> Tensor:
        with precision(frames, self.ops.dtype):
            images = super().forward(frames)
            return images.relu().mean((2, 3)) if self.pools else flatten(images).relu()
