"""PPO's network: an encoder and a hidden layer, with a policy and a value on top."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from harness.learn.networks.layers import precision
from harness.learn.networks.modules import weighted_layers
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import torch_rng

FEATURES = 256


class Output(NamedTuple):
    log_probs: Tensor  # (items, actions)
    value: Tensor  # (items,)
    features: Tensor  # (items, 256)

    def packed(self) -> Tensor:
        """The log-probabilities, with the value as a last column."""
        return torch.cat([self.log_probs, self.value[:, None]], 1)


def _forward(net: "ActorCritic", frames: Tensor) -> Output:
    with precision(frames, net.dtype):
        features = net.linear(net.stacks(frames)).relu().float()
    return Output(net.policy(features).log_softmax(1), net.value(features)[:, 0], features)


class ActorCritic(nn.Module):
    def __init__(
        self, encoder: Any, actions: int, backend: Backend, seed: object, compiled: bool = True
    ) -> None:
        super().__init__()
        self.stacks = encoder  # checkpoints know it by this name
        self.dtype, self.linear = encoder.ops.dtype, nn.Linear(encoder.size, FEATURES)
        self.policy, self.value = nn.Linear(FEATURES, actions), nn.Linear(FEATURES, 1)
        generator = torch_rng(seed, "initialise")
        for layer in weighted_layers(self):
            if layer in (self.policy, self.value):
                nn.init.orthogonal_(layer.weight, 0.01 if layer is self.policy else 1, generator)
            else:
                nn.init.xavier_uniform_(layer.weight, generator=generator)
            nn.init.zeros_(layer.get_parameter("bias"))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward = backend.compiled(_forward) if compiled and encoder.ops.is_compilable else _forward

    def forward(self, frames: Tensor) -> Output:
        return self._forward(self, frames)

    def packed(self, frames: Tensor) -> Tensor:
        return self(frames).packed()
