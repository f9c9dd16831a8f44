"""What the methods on SAC and on DQN have in common."""

from dataclasses import dataclass
from functools import cached_property

from harness.lazy import Tensor, torch
from harness.learn.method import BaseMethod
from harness.learn.runtime.rng import Rng


@dataclass
class Batch:
    """Some transitions from the replay buffer."""

    keys: Tensor
    obs: Tensor
    actions: Tensor
    rewards: Tensor  # discounted and summed over the steps taken
    discounts: Tensor  # of the value of what follows: zero after a terminal step
    next_obs: Tensor

    @cached_property
    def rng(self) -> Rng:
        return Rng(self.keys)


class OffPolicyMethod(BaseMethod):
    def views(self, obs: Tensor, rng: Rng, count: int = 1) -> Tensor:
        """`count` augmented copies of a batch as the agent sees them, one after the other."""
        seen = [self.observe(self.augment(obs, rng), rng) for _ in range(count)]
        return torch.cat(seen) if count > 1 else seen[0]
