"""Encoders as torch modules. Each has `size` features, and computes with its `ops`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from harness.errors import StageError
from harness.learn.networks.kernels import operations
from harness.learn.networks.layers import Operations, flatten, precision
from harness.learn.runtime.backend import Backend


class ConvEncoder(nn.Sequential):
    def __init__(
        self,
        layers: list[tuple[int, int, int]],
        shape: tuple[int, ...],
        backend: Backend,
        centred: bool = False,
        last_relu: bool = True,
    ) -> None:
        super().__init__()
        (side, _, channels), self.centred, self.last_relu = shape, centred, last_relu
        for width, kernel, stride in layers:
            self.extend([nn.Conv2d(channels, width, kernel, stride), nn.ReLU()])
            channels, side = width, (side - kernel) // stride + 1
        self.size = channels * side**2
        self.ops = operations(backend, suits_triton=all(kernel == 3 for _, kernel, _ in layers))

    def forward(self, frames: Tensor) -> Tensor:
        first, *others = (layer for layer in self if isinstance(layer, nn.Conv2d))
        with precision(frames, self.ops.dtype):
            hidden = self.ops.convolve(self.ops.images(frames - 127.5 if self.centred else frames), first)
            for conv in others:  # each takes over the ReLU before it
                hidden = self.ops.convolve(hidden, conv, relu=True)
        return flatten(hidden.relu() if self.last_relu else hidden)


class PaddedDqnEncoder(nn.Sequential):
    """With TensorFlow's SAME padding, as in Dopamine: the side goes from 84 to 21, 11 and 11."""

    def __init__(self, shape: tuple[int, ...], backend: Backend) -> None:
        super().__init__(
            *(nn.Conv2d(shape[2], 32, 8, 4, padding=2), nn.ReLU(inplace=True), nn.ZeroPad2d((1, 2, 1, 2))),
            *(nn.Conv2d(32, 64, 4, 2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(inplace=True)),
        )
        self.size, self.ops = 64 * math.ceil(shape[0] // 4 / 2) ** 2, Operations(backend.dtype)

    def forward(self, frames: Tensor) -> Tensor:
        with precision(frames, self.ops.dtype):
            return flatten(super().forward(self.ops.images(frames)))


class UsersEncoder(nn.Module):
    """Hands a plug-in's module what torch code expects: floats from 0 to 1, with the channels first."""

    def __init__(
        self, make: Callable[[tuple[int, ...]], nn.Module], shape: tuple[int, ...], backend: Backend
    ) -> None:
        super().__init__()
        self.module = make((shape[2], *shape[:2]))
        for layer in self.module.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm | nn.modules.dropout._DropoutNd):
                raise StageError(
                    f"an encoder cannot have {type(layer).__name__}, since the agent would then learn "
                    "from other "
                    "outputs than it acts on; LayerNorm and GroupNorm are fine"
                )
        self.ops = Operations(torch.float32)
        with torch.no_grad():
            self.size = self(torch.zeros(1, *shape)).shape[1]
        self.ops = Operations(backend.dtype if backend.on_gpu else torch.float32)

    def forward(self, frames: Tensor) -> Tensor:
        with precision(frames, self.ops.dtype):
            return self.module((frames / 255).permute(0, 3, 1, 2).contiguous()).flatten(1)


def weighted_layers(module: nn.Module) -> Iterator[Any]:
    """Those that an algorithm initialises in its own way. A plug-in's encoder keeps its own weights."""
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
        yield module
    elif not isinstance(module, UsersEncoder):
        for child in module.children():
            yield from weighted_layers(child)


def initialise_orthogonally(
    module: nn.Module, generator: torch.Generator, conv_init: str = "orthogonal"
) -> None:
    for layer in weighted_layers(module):
        weight, is_conv = nn.init.zeros_(layer.weight), not isinstance(layer, nn.Linear)
        if is_conv and conv_init == "centre_tap":
            weight = weight[:, :, weight.shape[2] // 2, weight.shape[3] // 2]
        drawn = nn.init.orthogonal_(torch.empty(weight.shape), math.sqrt(2) if is_conv else 1, generator)
        weight.detach().copy_(drawn)
        nn.init.zeros_(layer.get_parameter("bias"))
