"""Looks up one configuration's settings, and remembers which of them were needed."""

import shlex
from typing import Any

from harness import games
from harness.errors import InputError
from harness.plan.stages import Spec
from harness.sweep.catalog import BENCHMARK_DEFAULTS, Catalog, MethodEntry
from harness.sweep.grid import Config
from harness.sweep.settings import MOMENT_KEYS, spell_setting
from harness.sweep.values import in_steps


class Reader:
    """A setting that no recipe reads shapes neither a stage's name nor a run's label."""

    def __init__(self, config: Config, catalog: Catalog) -> None:
        self.config, self.catalog = config, catalog
        self.game: str = config["game"].value
        self.benchmark = games.BENCHMARK[self.game]
        given = config.get("method")
        self.method: str = given.value if given else BENCHMARK_DEFAULTS[self.benchmark].get("method", "ppo")
        self.read: dict[str, Any] = {}
        self.changed: dict[str, str] = {}
        self.steps: int = self.peek("steps")
        self.get("steps")

    def error(self, key: str, message: object) -> InputError:
        culprit = self.config.get(key) or self.config.get("method") or self.config["game"]
        return InputError(f"{culprit.where}: {message}")

    def entry(self, method: str, key: str = "method") -> MethodEntry:
        try:
            return self.catalog.entry(self.benchmark, method)
        except InputError as error:
            raise self.error(key, f"{self.game}: {error}") from None

    def peek(self, key: str) -> Any:
        given = self.config.get(key)
        return given.value if given else self.catalog.default(self.benchmark, self.method, key)

    def get(self, key: str, method: str = "") -> Any:
        """The value of a setting, with the defaults of `method` (by default the run's own)."""
        value = default = self.catalog.default(self.benchmark, method or self.method, key)
        if key in self.config:
            value = self.config[key].value
            if in_steps(value, self.steps) != in_steps(default, self.steps):
                self.changed[key] = spell_setting(key, value, self.steps)
        self.read[key] = value
        return in_steps(value, self.steps) if key in MOMENT_KEYS else value

    def section(self, name: str, method: str = "", without: tuple[str, ...] = ()) -> Spec:
        keys = self.catalog.sections[name].model_fields if name else ()
        return {key: self.get(f"{name}.{key}", method) for key in keys if key not in without}

    def names(self, key: str) -> tuple[str, ...]:
        """The augmentations under `key`, or the run's own if that is not set."""
        names = self.get(key)
        return tuple(
            name for name in (self.get("augmentation") if names is None else names) if name != "none"
        )

    def augmentations(self, key: str, needed_by: str = "") -> list[Spec]:
        names = self.names(key)
        if needed_by and not names:
            raise self.error(key, f"{needed_by} needs an augmentation, as in 'augmentation: crop'")
        return [self._augmentation(name, key) for name in names]

    def _augmentation(self, name: str, key: str) -> Spec:
        entry = self.catalog.augmentations[name]
        if entry.needs_colour and self.benchmark == "atari":
            raise self.error(key, f"{name} needs colour, and Atari frames are grey")
        return component(name, self.section(entry.section), entry.plugin)

    def label(self) -> str:
        changed = (
            f"{key}={text}" for key, text in self.changed.items() if key not in ("mode", "augmentation")
        )
        return " ".join(shlex.quote(item) if set(item) & set(" '\"\\") else item for item in sorted(changed))


def component(name: str, settings: Spec, plugin: str = "") -> Spec:
    """How a stage's settings refer to a method or an augmentation."""
    return {"name": name, "settings": settings} | ({"plugin": plugin} if plugin else {})
