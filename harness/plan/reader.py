"""Looks up the settings of one combination of a sweep's axes, and remembers which of them were needed."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from harness.benchmarks import GAMES
from harness.errors import InputError
from harness.learn.entries import Entry
from harness.settings.fields import Role, Section, Setting
from harness.settings.values import in_steps
from harness.stages.specs import Component
from harness.sweep.catalog import Catalog
from harness.sweep.grid import Combination

S = TypeVar("S", bound=Section)


class Reader:
    """A setting that nothing reads shapes neither a stage's name nor a run's label."""

    def __init__(self, combination: Combination, catalog: Catalog) -> None:
        self.combination, self.catalog = combination, catalog
        self.game: str = combination["game"].value
        self.benchmark = GAMES[self.game]
        given = combination.get("method")
        self.method: str = given.value if given else catalog.default(self.benchmark, "", "method")
        self.read: dict[str, Any] = {}
        self.changed: dict[str, str] = {}
        self.steps: int = self.peek("steps")
        self.get("steps")

    def error(self, key: str, message: object) -> InputError:
        culprit = self.combination.get(key) or self.combination.get("method") or self.combination["game"]
        return InputError(f"{culprit.where}: {message}")

    @contextmanager
    def blame(self, key: str) -> Iterator[None]:
        """Put the place where a setting was given in front of any input error."""
        try:
            yield
        except InputError as error:
            raise self.error(key, error) from None

    def entry(self, method: str, key: str = "method") -> Entry:
        try:
            return self.catalog.entry(self.benchmark, method)
        except InputError as error:
            raise self.error(key, f"{self.game}: {error}") from None

    def trainer(self, key: str) -> str:
        """The method that a setting names, which must learn from rewards."""
        if self.entry(method := self.get(key), key).target._distils:
            raise self.error(
                key, f"{key} must be a method that learns from rewards, and {method} distils afterwards"
            )
        return method

    def peek(self, key: str) -> Any:
        given = self.combination.get(key)
        return given.value if given else self.catalog.default(self.benchmark, self.method, key, self.game)

    def get(self, key: str, method: str = "") -> Any:
        """The value of a setting, with the defaults of `method` (by default the run's own)."""
        setting = self.catalog.settings[key]
        value = default = self.catalog.default(self.benchmark, method or self.method, key, self.game)
        if key in self.combination:
            value = self.combination[key].value
            if in_steps(value, self.steps) != in_steps(default, self.steps):
                self.changed[key] = setting.spell(value, self.steps)
        self.read[key] = value
        return in_steps(value, self.steps) if Role.MOMENT in setting.roles else value

    def _values(self, settings: Mapping[str, Setting], method: str) -> tuple[dict[str, Any], tuple[str, ...]]:
        """With those of them that stay out of a stage's name. A plug-in's own are always in it."""
        values = {name: self.get(setting.key, method) for name, setting in settings.items()}
        ours = ((name, one) for name, one in settings.items() if one.key in self.catalog.built_in_keys)
        return values, tuple(name for name, one in ours if not one.names_a_stage(self.read[one.key]))

    def section(self, kind: type[S], method: str = "", without: tuple[str, ...] = (), **resolved: Any) -> S:
        values, unnamed = self._values(
            {name: one for name, one in kind.settings.items() if name not in without}, method
        )
        return kind(unnamed, **values | resolved)

    def component(self, entry: Entry, method: str = "") -> Component:
        values, unnamed = self._values(entry.settings, method)
        return Component(entry.trains_as or entry.name, values, entry.plugin, entry.revision, unnamed)

    def method_component(self, name: str) -> Component:
        entry = self.entry(name)
        found = self.component(entry, name)
        if entry.trains_as:
            return replace(found, revision=self.entry(entry.trains_as).revision)
        # Release 0.1 left a plug-in's modules untrained, so those results must not count as done.
        return replace(
            found, revision=found.revision + (entry.makes_modules and entry.target.overrides("setup"))
        )

    def encoder(self, name: str) -> Component | None:
        """None if its name says all about it."""
        found = self.component(self.catalog.encoders[name])
        is_bare = not found.plugin and found.revision == 1 and len(found.unnamed) == len(found.settings)
        return None if is_bare else found

    def names(self, key: str) -> tuple[str, ...]:
        """The augmentations under `key`, or the run's own if that is not set."""
        names = self.get(key)
        return tuple(
            name for name in (self.get("augmentation") if names is None else names) if name != "none"
        )

    def augmentations(self, key: str, needed_by: str = "") -> tuple[Component, ...]:
        entries = [self.catalog.augmentations[name] for name in self.names(key)]
        if needed_by and not entries:
            raise self.error(key, f"{needed_by} needs an augmentation, as in 'augmentation: crop'")
        for entry in entries:
            for setting in entry.settings.values():
                if setting.data_kind and self.peek(setting.key) is None:
                    raise self.error(
                        key, f"{entry.name} needs {setting.data_kind.noun}; name them with {setting.key}"
                    )
            if entry.needs_colour and self.benchmark.frame[2] < 3:
                raise self.error(
                    key, f"{entry.name} needs colour, and {self.benchmark.name.capitalize()} frames are grey"
                )
        return tuple(map(self.component, entries))

    def label(self) -> str:
        changed = (
            f"{key}={text}" for key, text in self.changed.items() if key not in ("mode", "augmentation")
        )
        return " ".join(shlex.quote(item) if set(item) & set(" '\"\\") else item for item in sorted(changed))
