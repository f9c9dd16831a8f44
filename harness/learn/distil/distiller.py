"""Distillation with augmented observations (DA): the one routine behind InDA, ExDA and ExDA on SAC."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from harness.learn.augment.applying import Augmentation
from harness.learn.ppo.method import kl_divergence
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.optimiser import Adam
from harness.learn.runtime.rng import Rng

PREDICTION_BATCH = 1024


class Frames(Protocol):
    @property
    def device(self) -> torch.device: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


def policy_gap(teacher: Tensor, student: Tensor) -> Tensor:
    return kl_divergence(teacher[:, :-1], student[:, :-1])


def policy_and_value_gap(teacher: Tensor, student: Tensor) -> Tensor:
    return policy_gap(teacher, student) + (teacher[:, -1] - student[:, -1]) ** 2


class Distiller:
    """Trains a student to give, on every view of a frame, what the teacher gave on the clean one.

    The pool has one item for each view of each frame. Views are drawn when needed, from a key and the item's
    number: an item looks the same for as long as the key does, and the frames are held only once.
    """

    holds_no_state = True  # that a method's checkpoint would need

    def __init__(
        self,
        backend: Backend,
        student: Callable[[Tensor], Tensor],
        gap: Callable[[Tensor, Tensor], Tensor],
        adam: Adam,
        batch: int,
        graph_key: Callable[[], Hashable] = tuple,
    ) -> None:
        self._backend, self._student, self._gap, self._adam, self._batch = backend, student, gap, adam, batch
        self._views: tuple[Augmentation | None, ...] = ()
        self._key = backend.scalar(0)
        self._predict = backend.graphed(lambda frames: backend.infer(student, frames), graph_key)
        self._learn = backend.graphed(self._step, lambda: (self._views, graph_key()))

    def predict(self, frames: Frames) -> Tensor:
        """The network's present outputs."""
        device = self._backend.device
        chunks = torch.arange(len(frames), device=frames.device).split(PREDICTION_BATCH)
        return torch.cat([self._predict(frames[rows].to(device)) for rows in chunks])

    def teach(self, frames: Frames, targets: Tensor, views: Sequence[Augmentation | None]) -> None:
        """Set the pool. None among the views is the clean frame."""
        self._frames, self._targets, self._views = frames, targets, tuple(views)

    def train(self, view_key: int, order_key: int, updates: slice = slice(None)) -> Tensor:
        """Make some of the updates of one epoch, and return their mean loss."""
        count, device = len(self._frames), self._backend.device
        order = np.random.default_rng(order_key).permutation(count * len(self._views))
        starts = range(0, len(order), self._batch)[updates]
        items = self._backend.tensor(order[starts[0] : starts[-1] + self._batch])
        columns = (items % count).to(self._frames.device), self._targets[items % count], items
        self._key.fill_(view_key)
        losses = [
            self._learn(self._frames[rows].to(device), targets, items)
            for rows, targets, items in zip(*(column.split(self._batch) for column in columns), strict=True)
        ]
        return torch.stack(losses).mean()

    def _step(self, frames: Tensor, targets: Tensor, items: Tensor) -> Tensor:
        [gradient], loss = self._backend.gradients(self._loss, self._adam.parameters, frames, targets, items)
        self._adam.step(gradient)
        return loss

    def _loss(self, frames: Tensor, targets: Tensor, items: Tensor) -> Tensor:
        rng, view = Rng(self._key + items), (items // len(self._frames)).view(-1, 1, 1, 1)
        seen = frames
        for number, augment in enumerate(self._views):
            if augment:
                seen = torch.where(view == number, augment(frames, rng), seen)
        return self._gap(targets, self._student(seen))
