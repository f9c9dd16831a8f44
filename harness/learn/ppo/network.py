"""PPO's network: an encoder and a hidden layer, with a policy and a value on top."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from harness.learn.networks.impala import Residual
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


class PolicyAndValue(nn.Module):
    """A module from frames to an `Output`."""

    def packed(self, frames: Tensor) -> Tensor:
        return self(frames).packed()


class ActorCritic(PolicyAndValue):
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


class TwoNetworks(PolicyAndValue):
    """PPG's. The actor's own value head serves only the auxiliary phase."""

    def __init__(self, net: ActorCritic) -> None:
        super().__init__()
        self.actor, self.critic = net, copy.deepcopy(net)
        for own in (self.actor, self.critic):
            # Each unit's weights start at a fixed norm, which is smaller inside residual blocks.
            blocks = (block for block in own.modules() if isinstance(block, Residual))
            norms: dict[nn.Module, float] = {conv: 6**-0.25 for block in blocks for conv in block.children()}
            norms |= {own.linear: 1.4, own.policy: 0.1, own.value: 0.1}
            for layer in weighted_layers(own):
                drawn = torch.empty(len(layer.weight), layer.weight[0].numel()).uniform_(-1, 1)
                drawn *= norms.get(layer, 1) / drawn.norm(dim=1, keepdim=True)
                layer.weight.detach().copy_(drawn.view(layer.weight.shape))

    def forward(self, frames: Tensor) -> Output:
        return self.actor(frames)._replace(value=self.critic(frames).value)
