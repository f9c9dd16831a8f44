"""Makes callables of the augmentations that a stage names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from harness.errors import choose
from harness.learn import registry
from harness.learn.augment import functions
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import Rng, draw
from harness.stages.specs import Component
from harness.store import Store


def augmentation(name: str, **settings: Any) -> Callable[[Tensor, Rng], Tensor]:
    """A built-in augmentation, as in `augmentation("crop", pad=8)(frames, Rng.seeded(0, len(frames)))`."""
    return partial(
        registry.AUGMENTATIONS[choose(name, registry.AUGMENTATIONS, "augmentation")].target, **settings
    )


def _apply(
    function: Callable[..., Tensor], settings: dict[str, Any], frames: Tensor, *source: Tensor
) -> Tensor:
    """One draw seeds the augmentation's own generator. It is made in here, so that it is compiled too."""
    return function(frames, Rng(draw(*source)[:, 0]), **settings)


@dataclass(frozen=True)
class Augmentation:
    name: str
    apply: Callable[[Tensor, Tensor, Tensor], Tensor]

    def __call__(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.apply(frames, rng.keys, rng.counters(1))


def load_augmentations(
    components: Iterable[Component], store: Store, backend: Backend | None = None
) -> list[Augmentation]:
    """With a backend they are compiled, if it compiles."""
    loaded = []
    for component in components:
        function = (
            registry.find(component, {}, store).target
            if component.plugin
            else vars(functions)[component.name]
        )
        apply = _on_a_copy if component.plugin else _apply
        apply = backend.compiled(apply) if backend else apply
        loaded.append(Augmentation(component.name, partial(apply, function, component.settings)))
    return loaded


def _on_a_copy(
    function: Callable[..., Tensor], settings: dict[str, Any], frames: Tensor, *source: Tensor
) -> Tensor:
    """A user's function may write to its input without spoiling the clean view."""
    return _apply(function, settings, frames.clone(), *source)
