"""The IMPALA network of the Procgen experiments."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.envs.procgen import ACTIONS
from harness.learn.backend import Backend
from harness.learn.rng import torch_rng


def as_input(frames: Tensor, dtype: torch.dtype) -> Tensor:
    """From (items, height, width, channels) in 0..255 to channels-last images in 0..1."""
    return (frames / 255).to(dtype).permute(0, 3, 1, 2)


def precision(like: Tensor, dtype: torch.dtype) -> torch.autocast:
    kind = "cuda" if like.is_cuda else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x.relu()).relu_()).add_(x)


class Stack(nn.Module):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, channels, 3, padding=1)
        self.blocks = nn.Sequential(Residual(channels), Residual(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        # TensorFlow's SAME padding: after the last row and column alone, unless their number is odd.
        return self.blocks(functional.max_pool2d(x, 3, 2, padding=x.shape[-1] % 2, ceil_mode=True))


def impala_stacks(inputs: int) -> nn.Sequential:
    return nn.Sequential(Stack(inputs, 16), Stack(16, 32), Stack(32, 32))


class Output(NamedTuple):
    log_probs: Tensor  # (items, 15)
    value: Tensor  # (items,)
    features: Tensor  # (items, 256)


def _forward(net: "Impala", frames: Tensor) -> Output:
    with precision(frames, net.dtype):
        hidden = net.stacks(as_input(frames, net.dtype)).permute(0, 2, 3, 1).flatten(1)
        features = net.linear(hidden.relu()).relu().float()
    return Output(net.policy(features).log_softmax(1), net.value(features)[:, 0], features)


class Impala(nn.Module):
    def __init__(self, backend: Backend, seed: object = 0, compiled: bool = True) -> None:
        super().__init__()
        self.stacks, self.linear = impala_stacks(3), nn.Linear(2048, 256)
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
        self.dtype, self._forward = backend.dtype, backend.compiled(_forward) if compiled else _forward

    def forward(self, frames: Tensor) -> Output:
        return self._forward(self, frames)

    def packed(self, frames: Tensor) -> Tensor:
        """The log-probabilities, with the value as a last column."""
        log_probs, value, _ = self(frames)
        return torch.cat([log_probs, value[:, None]], 1)


def kl_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(1)
