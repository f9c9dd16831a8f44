"""SAC's actor and critic."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.learn.method import Spaces
from harness.learn.networks.encoders import MakeEncoder
from harness.learn.networks.impala import ImpalaEncoder
from harness.learn.networks.kernels import operations
from harness.learn.networks.layers import precision
from harness.learn.networks.modules import initialise_orthogonally
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import torch_rng
from harness.learn.sac.spec import Sac
from harness.stages.runs import Stage

SIDE, LOG_STD_MAX = 84, 2.0


def _encode(convs: "Convs", frames: Tensor) -> Tensor:
    margin = (frames.shape[1] - convs.side) // 2
    return convs.layers(frames[:, margin : margin + convs.side, margin : margin + convs.side])


class Convs(nn.Module):
    """An encoder, which sees the centre of a frame if that is rendered larger, as RAD's is."""

    def __init__(self, make: MakeEncoder, shape: tuple[int, ...], backend: Backend) -> None:
        super().__init__()
        self.side = min(shape[0], SIDE)
        encoder: Any = make((self.side, self.side, shape[2]), backend)
        # Checkpoints have IMPALA's weights one level further down.
        self.layers = nn.Sequential(encoder) if isinstance(encoder, ImpalaEncoder) else encoder
        self.size, self._encode = (
            encoder.size,
            backend.compiled(_encode) if encoder.ops.is_compilable else _encode,
        )

    def forward(self, frames: Tensor) -> Tensor:
        return self._encode(self, frames)


class Projection(nn.Module):
    def __init__(self, inputs: int, features: int, squash: bool) -> None:
        super().__init__()
        self.linear, self.norm, self.squash = nn.Linear(inputs, features), nn.LayerNorm(features), squash

    def forward(self, hidden: Tensor) -> Tensor:
        with precision(hidden, hidden.dtype):
            features = self.linear(hidden)
        features = self.norm(features.float())
        return features.tanh() if self.squash else features


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    first, second = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
    return nn.Sequential(
        first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )


class Encoded(nn.Module):
    """Convolutions and a projection for pixels; states pass through both unchanged."""

    def __init__(self, sac: Sac, encoder: MakeEncoder, shape: tuple[int, ...], backend: Backend) -> None:
        super().__init__()
        self.convs: nn.Module = nn.Identity()
        self.projection: nn.Module = nn.Identity()
        self.shape, self.features = shape, shape[0]
        if len(shape) == 3:
            self.convs = Convs(encoder, shape, backend)
            self.features = sac.features
            self.projection = Projection(self.convs.size, sac.features, sac.encoder_tanh)

    def encode(self, obs: Tensor) -> Tensor:
        return self.projection(self.convs(obs))

    def encoder_parameters(self) -> list[Tensor]:
        return [*self.convs.parameters(), *self.projection.parameters()]


class Actor(Encoded):
    def __init__(
        self, sac: Sac, encoder: MakeEncoder, shape: tuple[int, ...], actions: int, backend: Backend
    ) -> None:
        super().__init__(sac, encoder, shape, backend)
        self.mlp, self.log_std_min = _mlp(self.features, sac.hidden, 2 * actions), sac.log_std_min

    def head(self, hidden: Tensor) -> Tensor:
        """The mean and the log standard deviation before the tanh, side by side."""
        mean, raw = self.mlp(self.projection(hidden)).chunk(2, 1)
        return torch.cat(
            [mean, self.log_std_min + (LOG_STD_MAX - self.log_std_min) * (raw.tanh() + 1) / 2], 1
        )

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(self.convs(obs))

    @staticmethod
    def sample(gaussian: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action, after the tanh, and its log-density."""
        mean, log_std = gaussian.chunk(2, 1)
        raw = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
        return raw.tanh(), (-(noise**2) / 2 - log_std - math.log(2 * math.pi) / 2 - log_slope).sum(1)


class Critic(Encoded):
    def __init__(
        self, sac: Sac, encoder: MakeEncoder, shape: tuple[int, ...], actions: int, backend: Backend
    ) -> None:
        super().__init__(sac, encoder, shape, backend)
        self.twins = nn.ModuleList(_mlp(self.features + actions, sac.hidden, 1) for _ in range(2))

    def q_values(self, features: Tensor, actions: Tensor) -> Tensor:
        """The two of them, side by side."""
        joined = torch.cat([features, actions], 1)
        return torch.cat([twin(joined) for twin in self.twins], 1)

    def head(self, hidden: Tensor, actions: Tensor) -> Tensor:
        return self.q_values(self.projection(hidden), actions)

    def forward(self, obs: Tensor, actions: Tensor) -> Tensor:
        return self.head(self.convs(obs), actions)


def make_networks(
    stage: Stage, encoder: MakeEncoder, spaces: Spaces, backend: Backend
) -> tuple[Actor, Critic]:
    """They share one encoder: the critic's, or in a distillation the student's own."""
    sac, learns_from_rewards = stage.agent_spec.sac, stage.spec is stage.agent_spec
    actor, critic = Actor(sac, encoder, *spaces, backend), Critic(sac, encoder, *spaces, backend)
    seed = stage.seed if learns_from_rewards else (stage.seed, "student")
    for net in (actor, critic):
        if learns_from_rewards or (
            net is actor and not stage.is_evaluation
        ):  # the others' weights are loaded
            initialise_orthogonally(net, torch_rng(seed, "initialise", type(net).__name__), sac.conv_init)
        net.to(backend.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    actor.convs = critic.convs = (critic if learns_from_rewards else actor).convs
    return actor, critic


def gaussian_gap(teacher: Tensor, student: Tensor) -> Tensor:
    """KL(teacher ‖ student), which the tanh leaves unchanged."""
    (old_mean, old_log_std), (mean, log_std) = teacher.chunk(2, 1), student.chunk(2, 1)
    spread = ((2 * old_log_std).exp() + (old_mean - mean) ** 2) / (2 * (2 * log_std).exp())
    return (log_std - old_log_std + spread - 0.5).sum(1)


class Decoder(nn.Module):
    """SAC-AE's. A transposed convolution of stride 1 is a plain one on a padded image, which is faster."""

    def __init__(self, features: int, shape: tuple[int, ...], backend: Backend) -> None:
        super().__init__()
        self.side, self.ops = shape[0] // 2 - 7, operations(backend, suits_triton=False)
        self.linear = nn.Linear(features, 32 * self.side**2)
        self.convs = nn.ModuleList(nn.Conv2d(32, 32, 3) for _ in range(3))
        self.last = nn.ConvTranspose2d(32, shape[2], 3, stride=2, output_padding=1)
        initialise_orthogonally(self, torch.default_generator, "centre_tap")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, features: Tensor) -> Tensor:
        with precision(features, self.ops.dtype):
            hidden = self.linear(features).view(-1, self.side, self.side, 32).permute(0, 3, 1, 2)
            for conv in self.convs:
                hidden = self.ops.convolve(functional.pad(hidden, (2, 2, 2, 2)), conv, relu=True)  # type: ignore[arg-type]
            return self.last(hidden.relu()).permute(0, 2, 3, 1).float()
