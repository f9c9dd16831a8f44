"""What the methods of all algorithms have in common."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from harness.benchmarks.base import Interface
from harness.errors import StageError
from harness.lazy import Tensor, torch
from harness.learn.runtime.diagnostics import Diagnostics, log
from harness.learn.runtime.rng import Rng, compose
from harness.settings.fields import Section

if TYPE_CHECKING:
    from harness.learn.augment.applying import Augmentation
    from harness.learn.networks.encoders import MakeEncoder
    from harness.learn.runtime.backend import Backend
    from harness.plan.reader import Reader
    from harness.stages.runs import Segment, Stage

_SCALARS = (bool, int, float, str, type(None))


class Spaces(NamedTuple):
    shape: tuple[int, ...]  # of an observation
    actions: int  # how many there are, or the size of a continuous one


@dataclass
class BaseContext:
    """What a loop shows a method."""

    net: Any  # the network that acts
    backend: "Backend"
    augmentations: list["Augmentation"]
    seed: int
    step: int  # of the environment, before the present rollout or update
    holds_no_state = True  # that a method's checkpoint would need

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics()


class BaseMethod:
    """Settings arrive as attributes.

    Checkpoints save every attribute that is a tensor, has a `state_dict`, or is a number, text, or a list or
    dictionary of those.
    """

    augments = True  # whether it uses the run's augmentation
    whole_minibatch = False  # whether one row's loss depends on the others; if not, a CPU works in slices
    # Each algorithm's base class gives these. The underscore keeps them clear of a plug-in's settings.
    _interface: ClassVar[Interface]
    _sections: ClassVar[tuple[type[Section], ...]] = ()
    _needs_augmentation: ClassVar[bool] = False  # if it augments; otherwise `none` is a choice
    _distils: ClassVar[bool] = False

    def __init__(
        self, context: Any, settings: dict[str, Any], graph_depends_on: tuple[str, ...] = ()
    ) -> None:
        self.context, self._graph_depends_on = context, graph_depends_on
        vars(self).update(settings)
        self.setup()

    @classmethod
    def plan_segments(cls, s: "Reader") -> list["Segment"]:
        """Lay out the stages of a run of this method."""
        raise NotImplementedError

    @classmethod
    def make_context(
        cls, stage: "Stage", encoder: "MakeEncoder", spaces: Spaces, **common: Any
    ) -> BaseContext:
        """Build the algorithm's networks. `common` are the fields of `BaseContext` but for `net`."""
        raise NotImplementedError

    @classmethod
    def overrides(cls, hook: str) -> bool:
        """Whether a plug-in has its own version of a hook."""
        return not getattr(cls, hook).__module__.startswith("harness.")

    @classmethod
    def changes_the_agent(cls) -> bool:
        """Whether a plug-in's agent may be more than the plain network."""
        return cls.overrides("observe") or (cls.overrides("setup") and "net" in cls.setup.__code__.co_names)

    @property
    def net(self) -> Any:
        return self.context.net

    def augment(self, frames: Tensor, rng: Rng) -> Tensor:
        """Apply the run's augmentations, one after the other."""
        return compose(self.context.augmentations, frames, rng)

    def log(self, name: str, values: Tensor | float) -> None:
        """From inside a loss. The training log gets the mean of all the values since its last record."""
        if not isinstance(values, torch.Tensor):
            values = torch.full((), float(values), device=self.context.backend.device)
        log(name, values)

    def setup(self) -> None:
        """Create the method's state and modules, or change the network. Evaluation calls it too."""

    def setup_training(self) -> None:
        """Create what only training needs. The loop's optimisers exist by now."""

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        """What the agent sees, in training and in evaluation."""
        return frames

    def after_update(self) -> dict[str, Any] | None:
        """May train further, and may return values to log."""
        return None

    def graph_key(self) -> tuple[Any, ...]:
        """The Python values for which a captured graph holds."""
        return tuple(attrgetter(name)(self) for name in self._graph_depends_on)

    def state_dict(self) -> dict[str, Any]:
        state = {}
        for name, value in vars(self).items():
            if name == "_graph_depends_on":
                continue
            if hasattr(value, "state_dict"):
                state[name] = value.state_dict()
            elif isinstance(value, torch.Tensor) or _is_plain(value):
                state[name] = value
            elif not (callable(value) or getattr(value, "holds_no_state", False)):
                kind = f"{type(self).__name__}.{name} is a {type(value).__name__}"
                raise StageError(
                    f"{kind}, which a checkpoint cannot hold; use a tensor, a module, a list or a number"
                )
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, saved in state.items():
            value = getattr(self, name, None)
            if hasattr(value, "load_state_dict"):
                value.load_state_dict(saved)  # type: ignore[union-attr]
            elif isinstance(value, torch.Tensor) and value.shape == saved.shape:
                value.detach().copy_(saved)
            else:
                setattr(
                    self,
                    name,
                    saved.to(self.context.backend.device) if isinstance(saved, torch.Tensor) else saved,
                )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return type(value) in _SCALARS
