"""`@register`, and the record that it makes of a method, an augmentation or an encoder."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Annotated, Any, TypeVar, get_origin

from harness.errors import InputError
from harness.learn.method import BaseMethod
from harness.settings.fields import Section, Setting, key_of

T = TypeVar("T")
_ENTRY = "__harness_entry__"


def in_section(section: str, **values: Any) -> dict[str, Any]:
    """Some settings under their full names, as `defaults` takes them."""
    return {key_of(section, key): value for key, value in values.items()}


class Sort(Enum):
    METHOD, AUGMENTATION, ENCODER = "method", "augmentation", "encoder"


@dataclass(frozen=True)
class Entry:
    name: str
    target: Any
    label: str
    section: str
    own_defaults: Mapping[str, Any] = field(default_factory=dict)
    own_revision: int = 1
    graph_depends_on: Sequence[str] | None = None
    reads: Sequence[type[Section]] = ()
    trains_as: str = ""
    colour: str = ""
    is_rival: bool = True
    has_arms: bool = False
    needs_colour: bool = False
    game_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    plugin: str = ""  # the digest of its file
    makes_modules: bool = False  # whether that file creates torch modules

    @property
    def sort(self) -> Sort:
        if not inspect.isclass(self.target):
            return Sort.AUGMENTATION
        return Sort.METHOD if issubclass(self.target, BaseMethod) else Sort.ENCODER

    @property
    def augments(self) -> bool:
        return bool(self.target.augments)

    @cached_property
    def ancestors(self) -> list["Entry"]:
        """The entries of the classes that it derives from, the furthest first."""
        return [
            found for base in reversed(getattr(self.target, "__mro__", ())[1:]) if (found := entry_of(base))
        ]

    @cached_property
    def revision(self) -> int:
        return self.own_revision + sum(ancestor.own_revision - 1 for ancestor in self.ancestors)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of settings, where they differ from the general ones. Assigning an inherited setting makes one."""
        found = {key: value for entry in (*self.ancestors, self) for key, value in entry.own_defaults.items()}
        for name, setting in self.settings.items():
            if (value := getattr(self.target, name, setting.default)) != setting.default:
                found[setting.key] = value
        return found

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """Those that it is given, by the attribute or parameter that receives each."""
        if self.sort is not Sort.METHOD:
            parameters = list(inspect.signature(self.target).parameters.values())
            given = parameters[2 if self.sort is Sort.AUGMENTATION or _is_ours(self.target) else 1 :]
            return {
                one.name: self._setting(self.section, one.name, one.annotation, one.default) for one in given
            }
        found = {}
        for base in reversed(self.target.__mro__):
            owner = entry_of(base) if _is_ours(base) else self  # a built-in method's keep their section
            for name, kind in inspect.get_annotations(base).items() if owner else ():
                if owner and hasattr(base if _is_ours(base) else self.target, name):
                    found[name] = self._setting(owner.section, name, kind, getattr(owner.target, name))
        return found

    def _setting(self, section: str, name: str, kind: Any, default: Any) -> Setting:
        if isinstance(kind, str) and kind.startswith("Annotated["):  # `from __future__ import annotations`
            kind = eval(kind, vars(sys.modules[self.target.__module__]))
        if get_origin(kind) is Annotated and default is not inspect.Parameter.empty:
            return Setting(key_of(section, name), kind, default)
        if type(default) not in (bool, int, float, str):
            raise InputError(f"the setting {section}.{name} needs a default that is a number, a flag or text")
        kind = float if kind in (float, "float") else type(default)
        return Setting(key_of(section, name), kind, kind(default))

    @property
    def all_settings(self) -> list[Setting]:
        """Also those that only planning reads."""
        sections = [*getattr(self.target, "_sections", ()), *self.reads]
        return [
            *(setting for section in sections for setting in section.settings.values()),
            *self.settings.values(),
        ]

    def in_plugin(self, digest: str, makes_modules: bool) -> "Entry":
        return replace(self, plugin=digest, makes_modules=makes_modules)


def _is_ours(target: Any) -> bool:
    return bool(target.__module__.startswith("harness."))


def entry_of(target: object) -> Entry | None:
    found = getattr(target, "__dict__", {}).get(_ENTRY)
    return found if isinstance(found, Entry) else None


def register(
    name: str,
    label: str = "",
    *,
    defaults: Mapping[str, Any] | None = None,
    revision: int = 1,
    graph_depends_on: Sequence[str] | None = None,
    section: str = "",
    **facts: Any,
) -> Callable[[T], T]:
    """Offer a function as an augmentation, a torch module as an encoder, or a method's class as a method.

    `label` names it in tables. `defaults` are its own defaults of any settings. Raise `revision` when a
    change alters its results. With `graph_depends_on`, a GPU compiles it and replays it as a CUDA graph,
    captured anew whenever one of these attributes changes. `section` is the prefix of its settings.

    Built-in ones give more `facts`: the sections that their planning `reads`, the method whose stages they
    share (`trains_as`), their `colour` in figures, whether they can win a row (`is_rival`), whether they
    log a bandit's arm (`has_arms`), `needs_colour`, and the `game_defaults` that go before `defaults`.
    """
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        raise InputError('register takes a name of letters, digits and _, as in @register("invert")')
    if isinstance(graph_depends_on, str):
        graph_depends_on = [graph_depends_on]

    def record(target: T) -> T:
        is_usable = (
            not inspect.isclass(target) or issubclass(target, BaseMethod) or hasattr(target, "forward")
        )
        if not (is_usable or _is_ours(target)):
            raise InputError(
                f"{name} must be a function, a torch module, or a subclass of harness.Method, SacMethod "
                "or DqnMethod"
            )
        entry = Entry(
            name, target, label or name, section or name, defaults or {}, revision, graph_depends_on, **facts
        )
        setattr(target, _ENTRY, entry)
        return target

    return record
