"""Finds out which Python values a function depends on.

A captured graph repeats the work of one call, with the numbers and the tensors' addresses of that call. A
method's author should not have to list those, so its attributes are watched while the function runs.
"""

import inspect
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


class Unwatched:
    """Marks a callable whose attributes never change, and are too many to go through before each replay."""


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
        read = [own if name == "__dict__" else own.get(name) for (_, name), own in self.reads.items()]
        return self.changes, self._summary(read, set())

    def _summary(self, value: Any, seen: set[int]) -> Hashable:
        match value:
            case None | int() | float() | str():
                return value
            case Tensor() if value.device == self._device:
                return value.data_ptr(), value.shape, value.stride(), value.dtype
            case Tensor():  # a kernel is given the value of a number on the host
                return self._summary(value.tolist(), seen)
            case list() | tuple():
                return tuple(self._summary(item, seen) for item in value)
            case dict():
                return self._summary([*value.items()], seen)
        if hasattr(value, "state_dict") and not isinstance(value, nn.Module):
            return self._summary(value.state_dict(), seen)
        has_state = callable(value) and not inspect.isroutine(value) and not isinstance(value, Unwatched)
        if has_state and id(value) not in seen:  # it may refer to itself
            seen.add(id(value))
            return _Identity(id(value), value), self._summary(getattr(value, "__dict__", None), seen)
        return _Identity(id(value), value)
