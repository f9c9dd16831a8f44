"""InDA and UCB-InDA: a distillation phase after every few PPO updates."""

from collections.abc import Sequence
from typing import Any

import torch

from harness.learn.components import Augmentation
from harness.learn.distil import Distiller, policy_and_value_gap
from harness.learn.methods.bandit import Ucb
from harness.learn.methods.base import Method
from harness.learn.optimiser import Adam
from harness.learn.rng import stream


class Inda(Method):
    lr: float
    interval: int
    epochs: int

    def setup(self) -> None:
        context = self.context
        self.rollouts_kept = self.interval
        self.adam = Adam(context.flat, self.lr, eps=1e-5)
        self.gains: list[float] = []  # one for each rollout since the last phase
        batch = context.ppo.num_envs * context.ppo.rollout // context.ppo.minibatches
        self.distiller = Distiller(context.backend, self.net.packed, policy_and_value_gap, self.adam, batch)

    def after_update(self) -> dict[str, Any] | None:
        self.gains.append(self.context.mean_return)
        if len(self.gains) < self.interval:
            return None
        gains, self.gains = self.gains, []
        return self.phase(gains)

    def phase(self, gains: list[float]) -> dict[str, Any]:
        return self.distil(self.context.augmentations)

    def distil(self, augmentations: Sequence[Augmentation]) -> dict[str, Any]:
        """DA, with the network as it stands for the teacher."""
        context, key = self.context, stream(self.context.seed, "distil", self.context.step)
        self.distiller.teach(context.frames, self.distiller.predict(context.frames), [None, *augmentations])
        losses = [self.distiller.train(key, stream(key, epoch)) for epoch in range(self.epochs)]
        return {"da_loss": torch.stack(losses).mean().item()}


class UcbInda(Inda):
    window: int
    gain: str
    adapt_rounds: int | None

    def setup(self) -> None:
        super().setup()
        arms = len(self.context.augmentations)
        self.bandit = Ucb(arms, self.window, 0, adapt_rounds=self.adapt_rounds or 10 * arms * self.window)

    def phase(self, gains: list[float]) -> dict[str, Any]:
        gain = gains[-1] if self.gain == "last" else sum(gains) / len(gains)
        arm = self.context.augmentations[self.bandit.play(gain)]
        return {"arm": arm.name} | ({} if arm.name == "identity" else self.distil([arm]))
