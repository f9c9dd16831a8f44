"""DrAC and its relatives: a consistency loss between clean and augmented frames."""

from typing import Any

import torch
from torch import Tensor

from harness.learn.impala import Output, kl_divergence
from harness.learn.methods.bandit import Ucb
from harness.learn.methods.base import Batch, Method
from harness.learn.rng import Rng


class Drac(Method):
    weight: float
    kl: str
    stop_grad: bool

    def consistency(self, batch: Batch, clean: Output) -> Tensor:
        changed = self.net(self.augment(batch.frames, batch.rng))
        log_probs, value = (part.detach() if self.stop_grad else part for part in clean[:2])
        pair = (changed.log_probs, log_probs) if self.kl == "aug_clean" else (log_probs, changed.log_probs)
        return self.weight * (kl_divergence(*pair) + (value - changed.value) ** 2)

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        clean = self.net(batch.frames)
        return self.ppo_loss(batch, clean) + self.consistency(batch, clean)


def project(main: Tensor, auxiliary: Tensor) -> Tensor:
    """PAGrad: the sum of two gradients, less the part of the auxiliary one that opposes the main one."""
    length = main.dot(main)
    return main + auxiliary - torch.where(length > 0, auxiliary.dot(main).clamp(max=0) / length, 0) * main


class DracPagrad(Drac):
    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        clean = self.net(batch.frames)
        return self.ppo_loss(batch, clean), self.consistency(batch, clean)

    def combine(self, *gradients: Tensor) -> Tensor:
        return project(*gradients)


class ExDrac(Drac):
    def loss(self, batch: Batch) -> Tensor:
        return self.consistency(batch, self.net(batch.frames))


class UcbDrac(Drac):
    window: int
    c: float

    def setup(self) -> None:
        names = [arm.name for arm in self.context.augmentations]
        self.arm = names.index("identity") if "identity" in names else 0
        self.bandit = Ucb(len(names), self.window, self.arm, self.c)

    def before_update(self) -> None:
        self.arm = self.bandit.play(self.context.mean_return)

    def augment(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.context.augmentations[self.arm](frames, rng)

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        if self.context.augmentations[self.arm].name == "identity":
            return Method.loss(self, batch)
        return super().loss(batch)

    def after_update(self) -> dict[str, Any]:
        return {"arm": self.context.augmentations[self.arm].name}
