"""SAC's encoders, actor and critic."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.learn.backend import Backend
from harness.learn.impala import impala_stacks
from harness.learn.kernels import operations
from harness.learn.layers import precision
from harness.sweep.settings import Sac

SIDE, FEATURES, LOG_STD_MAX = 84, 50, 2.0
_CONVS = {  # channels, kernel and stride of each layer
    "dqn": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
    "dreamer": [(32, 4, 2), (64, 4, 2), (128, 4, 2), (256, 4, 2)],
    "sac_ae": [(32, 3, 2), (32, 3, 1), (32, 3, 1), (32, 3, 1)],
    "d4pg": [(32, 3, 2), (32, 3, 1)],
}


def initialise(module: nn.Module, generator: torch.Generator, conv_init: str = "orthogonal") -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            weight, is_conv = nn.init.zeros_(layer.weight), isinstance(layer, nn.Conv2d)
            if is_conv and conv_init == "centre_tap":
                weight = weight[:, :, weight.shape[2] // 2, weight.shape[3] // 2]
            drawn = nn.init.orthogonal_(torch.empty(weight.shape), math.sqrt(2) if is_conv else 1, generator)
            weight.detach().copy_(drawn)
            nn.init.zeros_(layer.get_parameter("bias"))


def _convolve(convs: "Convs", frames: Tensor) -> Tensor:
    margin = (frames.shape[1] - SIDE) // 2  # RAD renders a larger frame, and acts on its centre
    with precision(frames, convs.ops.dtype):
        frames, (first, *others) = frames[:, margin : margin + SIDE, margin : margin + SIDE], convs.layers
        if isinstance(first, nn.Conv2d):  # each ReLU but the last is left to the convolution after it
            hidden = convs.ops.convolve_frames(frames, first)
            for layer in others:
                if isinstance(layer, nn.Conv2d):
                    hidden = convs.ops.convolve(hidden, layer, relu=True)
        else:
            hidden = first(convs.ops.images(frames))
        return hidden.relu().permute(0, 2, 3, 1).flatten(1)


class Convs(nn.Module):
    def __init__(self, name: str, channels: int, backend: Backend) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        side, self.ops = SIDE, operations(backend, suits_triton=name in ("sac_ae", "d4pg"))
        for width, kernel, stride in _CONVS.get(name, ()):
            layers += [nn.Conv2d(channels, width, kernel, stride), nn.ReLU()]
            channels, side = width, (side - kernel) // stride + 1
        self.layers = nn.Sequential(*layers or (impala_stacks(channels, self.ops), nn.ReLU()))
        self.size = channels * side**2 if layers else 32 * 11**2
        self._convolve = backend.compiled(_convolve) if self.ops.are_torchs else _convolve

    def forward(self, frames: Tensor) -> Tensor:
        return self._convolve(self, frames)


class Projection(nn.Module):
    def __init__(self, inputs: int, squash: bool) -> None:
        super().__init__()
        self.linear, self.norm, self.squash = nn.Linear(inputs, FEATURES), nn.LayerNorm(FEATURES), squash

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

    def __init__(self, sac: Sac, shape: tuple[int, ...], backend: Backend) -> None:
        super().__init__()
        self.convs: nn.Module = nn.Identity()
        self.projection: nn.Module = nn.Identity()
        self.features = shape[0]
        if len(shape) == 3:
            self.convs = Convs(sac.encoder, shape[2], backend)
            self.projection, self.features = Projection(self.convs.size, sac.encoder_tanh), FEATURES


class Actor(Encoded):
    def __init__(self, sac: Sac, shape: tuple[int, ...], actions: int, backend: Backend) -> None:
        super().__init__(sac, shape, backend)
        self.mlp, self.log_std_min = _mlp(self.features, sac.hidden, 2 * actions), sac.log_std_min

    def head(self, hidden: Tensor) -> Tensor:
        """The mean and the log standard deviation before the tanh, side by side."""
        mean, raw = self.mlp(self.projection(hidden)).chunk(2, 1)
        return torch.cat(
            [mean, self.log_std_min + (LOG_STD_MAX - self.log_std_min) * (raw.tanh() + 1) / 2], 1
        )

    def forward(self, observations: Tensor) -> Tensor:
        return self.head(self.convs(observations))


class Critic(Encoded):
    def __init__(self, sac: Sac, shape: tuple[int, ...], actions: int, backend: Backend) -> None:
        super().__init__(sac, shape, backend)
        self.twins = nn.ModuleList(_mlp(self.features + actions, sac.hidden, 1) for _ in range(2))

    def head(self, hidden: Tensor, actions: Tensor) -> Tensor:
        """The two Q values, side by side."""
        joined = torch.cat([self.projection(hidden), actions], 1)
        return torch.cat([twin(joined) for twin in self.twins], 1)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.head(self.convs(observations), actions)


def squashed_sample(gaussian: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """An action and its log-density."""
    mean, log_std = gaussian.chunk(2, 1)
    raw = mean + log_std.exp() * noise
    log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
    return raw.tanh(), (-(noise**2) / 2 - log_std - math.log(2 * math.pi) / 2 - log_slope).sum(1)


def gaussian_gap(teacher: Tensor, student: Tensor) -> Tensor:
    """KL(teacher ‖ student), which the tanh leaves unchanged."""
    (old_mean, old_log_std), (mean, log_std) = teacher.chunk(2, 1), student.chunk(2, 1)
    spread = ((2 * old_log_std).exp() + (old_mean - mean) ** 2) / (2 * (2 * log_std).exp())
    return (log_std - old_log_std + spread - 0.5).sum(1)
