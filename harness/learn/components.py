"""Finds the code behind a method or augmentation that a stage's settings name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from harness.errors import choose
from harness.learn import augmentations
from harness.learn.backend import Backend
from harness.learn.rng import Rng, draw
from harness.plan.stages import Spec
from harness.store import Store
from harness.sweep.catalog import AUGMENTATIONS
from harness.sweep.plugins import load_plugin


def find(component: Spec, built_in: Mapping[str, Any], store: Store) -> Any:
    if "plugin" in component:
        return load_plugin(store.plugin(component["plugin"])).parts[component["name"]].target
    return built_in[component["name"]]


def augmentation(name: str, **settings: Any) -> Callable[[Tensor, Rng], Tensor]:
    """A built-in augmentation, as in `augmentation("crop", pad=8)(frames, Rng.seeded(0, len(frames)))`."""
    return partial(getattr(augmentations, choose(name, AUGMENTATIONS, "augmentation")), **settings)


def _apply(function: Callable[..., Tensor], settings: Spec, frames: Tensor, *source: Tensor) -> Tensor:
    """One draw seeds the augmentation's own generator. It is made in here, so that it is compiled too."""
    return function(frames, Rng(draw(*source)[:, 0]), **settings)


@dataclass(frozen=True)
class Augmentation:
    name: str
    apply: Callable[[Tensor, Tensor, Tensor], Tensor]

    def __call__(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.apply(frames, rng.keys, rng.counters(1))


def load_augmentations(
    components: list[Spec], store: Store, backend: Backend | None = None
) -> list[Augmentation]:
    """With a backend they are compiled, if it compiles."""
    loaded = []
    for component in components:
        function = find(component, vars(augmentations), store)
        apply = _on_a_copy if "plugin" in component else _apply
        apply = backend.compiled(apply) if backend else apply
        loaded.append(Augmentation(component["name"], partial(apply, function, component["settings"])))
    return loaded


def _on_a_copy(function: Callable[..., Tensor], settings: Spec, frames: Tensor, *source: Tensor) -> Tensor:
    """A user's function may write to its input without spoiling the clean view."""
    return _apply(function, settings, frames.clone(), *source)


def compose(steps: list[Augmentation], frames: Tensor, rng: Rng) -> Tensor:
    for step in steps:
        frames = step(frames, rng)
    return frames
