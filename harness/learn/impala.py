"""The IMPALA network of the Procgen experiments."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from harness.envs.procgen import ACTIONS
from harness.learn.backend import Backend
from harness.learn.kernels import operations
from harness.learn.layers import Conv3x3, Operations, precision
from harness.learn.rng import torch_rng
from harness.learn.watching import Unwatched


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


def impala_stacks(inputs: int, ops: Operations, takes_frames: bool = False) -> nn.Sequential:
    return nn.Sequential(Stack(inputs, 16, ops, takes_frames), Stack(16, 32, ops), Stack(32, 32, ops))


class Output(NamedTuple):
    log_probs: Tensor  # (items, 15)
    value: Tensor  # (items,)
    features: Tensor  # (items, 256)


def _forward(net: "Impala", frames: Tensor) -> Output:
    with precision(frames, net.ops.dtype):
        hidden = net.stacks(frames).permute(0, 2, 3, 1).flatten(1)
        features = net.linear(hidden.relu()).relu().float()
    return Output(net.policy(features).log_softmax(1), net.value(features)[:, 0], features)


class Impala(nn.Module, Unwatched):
    def __init__(self, backend: Backend, seed: object = 0, compiled: bool = True) -> None:
        super().__init__()
        self.ops = operations(backend)
        self.stacks, self.linear = impala_stacks(3, self.ops, takes_frames=True), nn.Linear(2048, 256)
        self.policy, self.value = nn.Linear(256, ACTIONS), nn.Linear(256, 1)
        generator = torch_rng(seed, "initialise")
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                if layer in (self.policy, self.value):
                    nn.init.orthogonal_(layer.weight, 0.01 if layer is self.policy else 1, generator)
                else:
                    nn.init.xavier_uniform_(layer.weight, generator=generator)
                nn.init.zeros_(layer.get_parameter("bias"))
        self.to(backend.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward = backend.compiled(_forward) if compiled and self.ops.are_torchs else _forward

    def forward(self, frames: Tensor) -> Output:
        return self._forward(self, frames)

    def packed(self, frames: Tensor) -> Tensor:
        """The log-probabilities, with the value as a last column."""
        log_probs, value, _ = self(frames)
        return torch.cat([log_probs, value[:, None]], 1)


def kl_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(1)
