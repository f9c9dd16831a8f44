"""RAD and Rand-FM: PPO on randomised frames."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from harness.learn.augmentations import EACH, KERNEL_STD, random_conv
from harness.learn.impala import Impala
from harness.learn.methods.base import Batch, Method
from harness.learn.rng import Rng, host_rng, stream

CLEAN_ROLLOUTS = 0.1
TEST_KERNELS = 10


class Rad(Method):
    when: str
    prob: float

    def replace(self, frames: Tensor, rng: Rng) -> Tensor:
        return torch.where(rng.chance(self.prob, EACH), self.augment(frames, rng), frames)

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.replace(frames, rng) if self.when == "while_acting" else frames

    def loss(self, batch: Batch) -> Tensor:
        rng = Rng(batch.env_keys) if self.when == "while_acting" else batch.rng
        return self.ppo_loss(batch, self.net(self.replace(batch.frames, rng)))


def draw_kernel(seed: int, purpose: object, device: torch.device) -> Tensor:
    key = torch.full((1,), stream(seed, "kernel", purpose), device=device)
    return Rng(key).normal((3, 3, 3, 3))[0] * KERNEL_STD


def convolve(frames: Tensor, kernel: Tensor) -> Tensor:
    return functional.conv2d(frames.permute(0, 3, 1, 2).float(), kernel, padding=1).permute(0, 2, 3, 1)


class RandFm(Method):
    beta: float
    redraw: bool

    def setup(self) -> None:
        self.kernel = draw_kernel(self.context.seed, "frozen", self.context.backend.device)
        self.clean = False

    def before_rollout(self) -> None:
        if self.redraw:
            self.kernel.copy_(draw_kernel(self.context.seed, self.context.step, self.kernel.device))
            self.clean = bool(
                host_rng(self.context.seed, "clean", self.context.step).random() < CLEAN_ROLLOUTS
            )

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        return frames if self.clean else convolve(frames, self.kernel)

    def loss(self, batch: Batch) -> Tensor:
        randomised = self.net(convolve(batch.frames, self.kernel))
        if not (self.beta or self.clean):
            return self.ppo_loss(batch, randomised)
        with torch.set_grad_enabled(self.clean):
            clean = self.net(batch.frames)
        mismatch = ((randomised.features - clean.features.detach()) ** 2).mean(1)
        return self.ppo_loss(batch, clean if self.clean else randomised) + self.beta * mismatch

    @classmethod
    def test_policy(cls, net: Impala, frames: Tensor, rng: Rng, seed: int, **options: Any) -> Tensor:
        if options["mode"] == "clean":
            return net(frames).log_probs
        if options["mode"] == "frozen":
            return net(convolve(frames, draw_kernel(seed, "frozen", frames.device))).log_probs
        views = [random_conv(frames, rng, "float") for _ in range(TEST_KERNELS)]
        return torch.stack([net(view).log_probs for view in views]).logsumexp(0) - math.log(TEST_KERNELS)
