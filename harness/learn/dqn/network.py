"""The dueling Q network, and Rainbow's."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.learn.networks.layers import precision
from harness.learn.networks.modules import initialise_orthogonally, weighted_layers
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import Rng, torch_rng

HIDDEN = 512
ATOMS, MAX_VALUE = 51, 10.0


class QNetwork(nn.Module):
    def __init__(self, encoder: Any, actions: int, backend: Backend, seed: int | None) -> None:
        """Without a seed, its weights are left for the caller to load."""
        super().__init__()
        self.convs, self.dtype = encoder, backend.dtype
        self.streams = nn.ModuleList(nn.Linear(encoder.size, HIDDEN) for _ in range(2))
        self.value, self.advantage = nn.Linear(HIDDEN, 1), nn.Linear(HIDDEN, actions)
        if seed is not None:
            initialise_orthogonally(self, torch_rng(seed, "initialise"))
        self.to(backend.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.convs(frames)
        with precision(frames, self.dtype):
            for_value, for_advantage = (stream(hidden).relu().float() for stream in self.streams)
        advantages = self.advantage(for_advantage)
        return self.value(for_value) + advantages - advantages.mean(1, keepdim=True)


class NoisyLinear(nn.Linear):
    """With factorised Gaussian noise on its weights, which is zero until `draw_noise` is called."""

    noise_in: Tensor
    noise_out: Tensor

    def __init__(self, inputs: int, outputs: int, scale: float) -> None:
        super().__init__(inputs, outputs)
        self.weight_scale = nn.Parameter(torch.full((outputs, inputs), scale / inputs**0.5))
        self.bias_scale = nn.Parameter(torch.full((outputs,), scale / outputs**0.5))
        self.register_buffer("noise_in", torch.zeros(inputs), persistent=False)
        self.register_buffer("noise_out", torch.zeros(outputs), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        noisy = functional.linear(x * self.noise_in, self.weight_scale, self.bias_scale)
        return super().forward(x) + noisy * self.noise_out


class DistributionalNetwork(nn.Module):
    """Rainbow's heads on the encoder of a `QNetwork`. Called like that one, it gives the mean values."""

    support: Tensor

    def __init__(self, plain: QNetwork, hidden: int, noise: float, dueling: bool) -> None:
        super().__init__()
        self.convs, size = plain.convs, plain.convs.size
        for conv in weighted_layers(self.convs):  # torch's usual first weights, drawn on the CPU
            bound = conv.weight[0].numel() ** -0.5
            for parameter in conv.parameters():
                parameter.detach().copy_(torch.empty(parameter.shape).uniform_(-bound, bound))
        linear = partial(NoisyLinear, scale=noise) if noise else nn.Linear
        self.streams = nn.ModuleList(
            nn.Sequential(linear(size, hidden), nn.ReLU(), linear(hidden, outputs * ATOMS))
            for outputs in [plain.advantage.out_features, 1][: 1 + dueling]
        )
        self.register_buffer("support", torch.linspace(-MAX_VALUE, MAX_VALUE, ATOMS), persistent=False)

    def draw_noise(self, rng: Rng) -> None:
        """A network that has only been loaded has none, so evaluation uses the mean weights."""
        if buffers := [buffer for name, buffer in self.named_buffers() if "noise" in name]:
            drawn = rng.normal((sum(map(len, buffers)),))[0]
            torch._foreach_copy_(buffers, (drawn.sign() * drawn.abs().sqrt()).split([*map(len, buffers)]))

    def log_chances(self, frames: Tensor) -> Tensor:
        """Of shape (items, actions, atoms)."""
        hidden = self.convs(frames).float()
        logits, *value = (stream(hidden).unflatten(1, (-1, ATOMS)) for stream in self.streams)
        return (value[0] + logits - logits.mean(1, keepdim=True) if value else logits).log_softmax(2)

    def forward(self, frames: Tensor) -> Tensor:
        return self.log_chances(frames).exp() @ self.support
