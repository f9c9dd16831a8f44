"""The dueling Q network."""

from typing import Any

import torch
from torch import Tensor, nn

from harness.learn.networks.layers import precision
from harness.learn.networks.modules import initialise_orthogonally
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import torch_rng

HIDDEN = 512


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
