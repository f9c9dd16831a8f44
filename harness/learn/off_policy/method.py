"""What the methods on SAC and on DQN have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.lazy import Tensor, np, torch
from harness.learn.method import BaseContext, BaseMethod
from harness.learn.runtime.rng import Rng

if TYPE_CHECKING:
    from harness.learn.off_policy.replay import Replay
    from harness.learn.runtime.optimiser import Adam


@dataclass(kw_only=True)
class OffPolicyContext(BaseContext):
    agent_steps: int = 0
    batch_size: int = 0
    slice_size: int | None = 32  # the transitions that a CPU works on at a time
    kept: dict[str, Tensor] = field(default_factory=dict)  # by `Batch.keep`, with a row for each transition


@dataclass
class Batch:
    """Some transitions from the replay buffer."""

    keys: Tensor
    obs: Tensor
    actions: Tensor
    rewards: Tensor  # discounted and summed over the steps taken
    discounts: Tensor  # of the value of what follows: zero after a terminal step
    next_obs: Tensor
    rows: Any = None  # their places in the whole batch
    context: Any = None

    @cached_property
    def rng(self) -> Rng:
        return Rng(self.keys)

    def keep(self, name: str, values: Tensor) -> None:
        """Keep a row for each transition, without its gradient, for a later loss of the same update."""
        if name not in self.context.kept:
            self.context.kept.setdefault(name, values.new_empty(self.context.batch_size, *values.shape[1:]))
        self.context.kept[name].index_copy_(0, self.rows, values.detach())

    def kept(self, name: str) -> Tensor:
        return self.context.kept[name].index_select(0, self.rows)


class OffPolicyMethod(BaseMethod):
    def before_step(self) -> None:
        """Before the agent acts."""

    def before_update(self) -> None:
        pass

    def choose(self, replay: "Replay", available: int, rng: "np.random.Generator") -> "np.ndarray":
        """The transitions of a batch, among the `available` oldest."""
        return rng.integers(available, size=self.context.batch_size)

    def gradient(
        self, loss: Callable[[Batch], Tensor], batch: Batch, *adams: "Adam"
    ) -> tuple[Tensor, Tensor]:
        """A loss's flat gradient for the parameters of some optimisers, and its mean."""
        context, parameters = self.context, [one for adam in adams for one in adam.parameters]
        columns = (
            batch.keys,
            batch.obs,
            batch.actions,
            batch.rewards,
            batch.discounts,
            batch.next_obs,
            batch.rows,
        )
        [gradient], mean = context.backend.gradients(
            lambda *parts: loss(Batch(*parts, context=context)),  # type: ignore[misc]
            parameters,
            *columns,
            size=None if self.whole_minibatch else context.slice_size,
            log=context.diagnostics,
        )
        return gradient, mean

    def descend(self, loss: Callable[[Batch], Tensor], batch: Batch, *adams: "Adam") -> Tensor:
        """Take one step of each optimiser on a loss, and return its mean."""
        gradient, mean = self.gradient(loss, batch, *adams)
        for adam, part in zip(adams, gradient.split([len(adam.vector) for adam in adams]), strict=True):
            adam.step(part)
        return mean

    def views(self, obs: Tensor, rng: Rng, count: int = 1) -> Tensor:
        """`count` augmented copies of a batch as the agent sees them, one after the other."""
        seen = [self.observe(self.augment(obs, rng), rng) for _ in range(count)]
        return torch.cat(seen) if count > 1 else seen[0]
