"""Makes callables of the augmentations that a stage names."""

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.errors import choose
from harness.learn import registry
from harness.learn.augment import functions
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import Rng, draw
from harness.settings.data import DataKind, stored_files
from harness.stages.specs import Component
from harness.store import Store

_reading = threading.Lock()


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
        entry = (
            registry.find(component, {}, store)
            if component.plugin
            else registry.AUGMENTATIONS.get(component.name)
        )
        function = (
            entry.target if entry else vars(functions)[component.name]
        )  # `window` and `identity` have none
        apply = _on_a_copy if component.plugin else _apply
        apply = backend.compiled(apply) if backend else apply
        kinds = {
            name: one.data_kind for name, one in (entry.settings if entry else {}).items() if one.data_kind
        }
        bound = partial(apply, function)
        loaded.append(
            Augmentation(component.name, partial(_with_data, bound, component.settings, kinds, store.root))
        )
    return loaded


@cache
def _prepared(kind: DataKind, fingerprint: str, root: Path, side: int, device: torch.device) -> Tensor:
    assert kind.prepare
    return kind.prepare(stored_files(fingerprint, Store(root)), side).to(device)


def _with_data(
    apply: Callable[..., Tensor],
    settings: dict[str, Any],
    kinds: dict[str, DataKind],
    root: Path,
    frames: Tensor,
    *source: Tensor,
) -> Tensor:
    """A user's files are read at their first use, so an agent that only acts needs none."""
    with _reading if kinds else nullcontext():
        data = {
            name: _prepared(kind, settings[name], root, frames.shape[1], frames.device)
            for name, kind in kinds.items()
        }
    return apply(settings | data, frames, *source)


def _on_a_copy(
    function: Callable[..., Tensor], settings: dict[str, Any], frames: Tensor, *source: Tensor
) -> Tensor:
    """A user's function may write to its input without spoiling the clean view."""
    return _apply(function, settings, frames.clone(), *source)
