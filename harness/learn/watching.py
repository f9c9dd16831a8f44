"""Finds out which Python values a function depends on.

A captured graph repeats the work of one call, with the numbers and the tensors' addresses of that call. A
method's author should not have to list those, so its attributes are watched while the function runs.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

_watcher: ContextVar["Watcher | None"] = ContextVar("watcher", default=None)


class Watched:
    if not TYPE_CHECKING:  # or mypy would accept any attribute

        def __getattribute__(self, name: str) -> Any:
            if watcher := _watcher.get():
                watcher.reads[id(self), name] = super().__getattribute__("__dict__")
            return super().__getattribute__(name)

        def __setattr__(self, name: str, value: Any) -> None:
            if watcher := _watcher.get():
                watcher.changes += 1
            super().__setattr__(name, value)


@dataclass(frozen=True)
class _Identity:
    address: int
    owner: Any = field(compare=False)  # so that no other object gets the address


class Watcher:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.reads: dict[tuple[int, str], dict[str, Any]] = {}  # for an object and a name, its attributes
        self.changes = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        before, token = self.state(), _watcher.set(self)
        try:
            yield
        finally:
            _watcher.reset(token)
        self.changes += self.state() != before

    def state(self) -> Hashable:
        """Never the same again after a call that changed an attribute, since a replay would not change it."""
        return self.changes, *(self._summary(values.get(name)) for (_, name), values in self.reads.items())

    def _summary(self, value: Any) -> Hashable:
        match value:
            case None | int() | float() | str():
                return value
            case Tensor() if value.device == self._device:
                return value.data_ptr(), value.shape, value.stride(), value.dtype
            case Tensor():  # a kernel is given the value of a number on the host
                return self._summary(value.tolist())
            case list() | tuple():
                return tuple(map(self._summary, value))
            case dict():
                return self._summary([*value.items()])
        if hasattr(value, "state_dict") and not isinstance(value, nn.Module):  # whose tensors stay in place
            return self._summary(value.state_dict())
        return _Identity(id(value), value)
