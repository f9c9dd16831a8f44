"""What a method is: plain PPO, with hooks that a subclass overrides."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from harness.errors import StageError
from harness.learn.backend import Backend
from harness.learn.components import Augmentation, compose
from harness.learn.distil import Distiller
from harness.learn.impala import Impala, Output
from harness.learn.optimiser import Flat
from harness.learn.rng import Rng
from harness.learn.watching import Watched
from harness.sweep.settings import Ppo

_SCALARS = (bool, int, float, str, type(None))


@dataclass
class Context(Watched):
    """What the loop shows a method."""

    net: Impala
    flat: Flat
    backend: Backend
    ppo: Ppo
    augmentations: list[Augmentation]
    seed: int
    step: int  # environment steps before the present rollout
    mean_return: float = 0.0  # of the present rollout's value targets, once it is played
    frames: Tensor = field(init=False)  # of the last `rollouts_kept` rollouts


@dataclass
class Batch:
    """Some rows of a minibatch, as they were when the agent acted."""

    frames: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    returns: Tensor
    advantages: Tensor  # standardised over the whole minibatch
    frame_keys: Tensor
    env_keys: Tensor

    @cached_property
    def rng(self) -> Rng:
        """Gives each frame its own draws, which are the same in every epoch."""
        return Rng(self.frame_keys)


class Method(Watched):
    """Settings arrive as attributes.

    Checkpoints save every attribute that is a tensor, has a `state_dict`, or is a number, text, or a list or
    dictionary of those.
    """

    augments = True  # whether a sweep must name an augmentation
    whole_minibatch = False  # whether one row's loss depends on the others; if not, a CPU works in slices
    rollouts_kept = 1

    def __init__(self, context: Context, settings: dict[str, Any]) -> None:
        self.context = context
        vars(self).update(settings)
        self.setup()

    @property
    def net(self) -> Impala:
        return self.context.net

    def augment(self, frames: Tensor, rng: Rng) -> Tensor:
        """Apply the run's augmentations, one after the other."""
        return compose(self.context.augmentations, frames, rng)

    def ppo_loss(self, batch: Batch, output: Output) -> Tensor:
        ppo = self.context.ppo
        ratio = (output.log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs).exp()
        gain = torch.minimum(
            ratio * batch.advantages, ratio.clamp(1 - ppo.clip, 1 + ppo.clip) * batch.advantages
        )
        clipped = batch.values + (output.value - batch.values).clamp(-ppo.clip, ppo.clip)
        error = torch.maximum((output.value - batch.returns) ** 2, (clipped - batch.returns) ** 2) / 2
        entropy = -(output.log_probs.exp() * output.log_probs).sum(1)
        return ppo.value_weight * error - gain - ppo.entropy_weight * entropy

    def setup(self) -> None:
        """Create whatever state the method needs."""

    def before_rollout(self) -> None:
        pass

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        """What the agent sees as it acts. `rng` gives each environment the same draws for a whole rollout."""
        return frames

    def before_update(self) -> None:
        pass

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        """The loss of each row. Several losses are differentiated apart and passed to `combine`."""
        return self.ppo_loss(batch, self.net(self.observe(batch.frames, Rng(batch.env_keys))))

    def combine(self, *gradients: Tensor) -> Tensor:
        return sum(gradients[1:], gradients[0])

    def after_update(self) -> dict[str, Any] | None:
        """May train further, and may return values to log."""
        return None

    @classmethod
    def test_policy(cls, net: Impala, frames: Tensor, rng: Rng, seed: int, **options: Any) -> Tensor:
        """The log-probabilities with which the trained agent is evaluated."""
        return net(frames).log_probs

    def state_dict(self) -> dict[str, Any]:
        state = {}
        for name, value in vars(self).items():
            if hasattr(value, "state_dict"):
                state[name] = value.state_dict()
            elif isinstance(value, Tensor) or _is_plain(value):
                state[name] = value
            elif not (callable(value) or isinstance(value, Context | Distiller)):
                kind = f"{type(self).__name__}.{name} is a {type(value).__name__}"
                raise StageError(f"{kind}, which a checkpoint cannot hold; use a tensor, a list or a number")
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, saved in state.items():
            value = getattr(self, name, None)
            if hasattr(value, "load_state_dict"):
                value.load_state_dict(saved)  # type: ignore[union-attr]
            elif isinstance(value, Tensor) and value.shape == saved.shape:
                value.detach().copy_(saved)
            else:
                setattr(
                    self, name, saved.to(self.context.backend.device) if isinstance(saved, Tensor) else saved
                )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in _SCALARS
