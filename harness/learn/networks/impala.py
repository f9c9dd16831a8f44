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
    def __init__(self, shape: tuple[int, ...], ops: Operations) -> None:
        super().__init__(Stack(shape[2], 16, ops, takes_frames=True), Stack(16, 32, ops), Stack(32, 32, ops))
        self.size, self.ops = 32 * math.ceil(shape[0] / 8) ** 2, ops

    def forward(self, frames: Tensor) -> Tensor:
        with precision(frames, self.ops.dtype):
            return flatten(super().forward(frames)).relu()
