"""A setting is an annotated attribute or parameter with a default:

    lr: Annotated[Rate, "Adam's learning rate."] = 5e-4

The text is its description, and a `Role` among the annotations says how sweeps and reports treat it.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from inspect import get_annotations
from pathlib import Path
from typing import Any, ClassVar

from pydantic import TypeAdapter, ValidationError

from harness.errors import InputError
from harness.settings.data import DataKind
from harness.settings.values import as_share, spell

FIRST_DEFAULTS = Path(__file__).with_name("first_defaults.json")


class Role(Enum):
    LIST = auto()  # a flat list is one value of it, and not an axis
    MOMENT = auto()  # in steps, or as a percentage of the setting `steps`
    METHOD = auto()  # it names one
    AUGMENTATIONS = auto()  # it names some
    ENCODER = auto()  # it names one
    DESIGN = auto()  # it makes a run another experiment, which fills only a cell that asks for it


@cache
def _history() -> dict[str, Any]:
    return json.loads(FIRST_DEFAULTS.read_text())


@dataclass(frozen=True, eq=False)
class Setting:
    key: str
    annotation: Any
    default: Any

    @cached_property
    def _notes(self) -> tuple[Any, ...]:
        return getattr(self.annotation, "__metadata__", ())

    @property
    def description(self) -> str:
        return next((note for note in self._notes if isinstance(note, str)), "")

    @cached_property
    def roles(self) -> frozenset[Role]:
        return frozenset(note for note in self._notes if isinstance(note, Role))

    @cached_property
    def data_kind(self) -> DataKind | None:
        return next((note for note in self._notes if isinstance(note, DataKind)), None)

    @property
    def takes_fractions(self) -> bool:
        return "float" in str(getattr(self.annotation, "__origin__", self.annotation))

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    def parse(self, raw: object) -> Any:
        if raw is None and self.default is not None:
            raise InputError(f"{self.key} needs a value")
        try:
            return self._adapter.validate_python(raw)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] == "value_error":
                raise InputError(f"{self.key}: {problem['ctx']['error']}") from None
            is_window = {Role.LIST, Role.MOMENT} <= self.roles
            wanted = "expected two values, as in [0, 5M]" if is_window else problem["msg"].lower()
            raise InputError(f"{self.key}: {wanted}, not '{raw}'") from None

    def spell(self, value: Any, steps: int) -> str:
        """As an override would give it, in a run of `steps`."""
        return spell(as_share(value, steps) if Role.MOMENT in self.roles else value)

    @property
    def first_default(self) -> str:
        """The default that it had when it was added, and so the behaviour of the code before it."""
        return _history()["added_since"].get(self.key, spell(self.default))

    def names_a_stage(self, value: Any) -> bool:
        """A setting that is newer than the store's format stays out of a name while it changes nothing.

        So adding one renames no stored stage, and changing its default renames those that it changes.
        """
        return self.key in _history()["format_1"] or spell(value) != self.first_default


def key_of(section: str, name: str) -> str:
    return f"{section}.{name}" if section else name


class Section:
    """Some settings with a common prefix. An instance holds one stage's values of them."""

    section: ClassVar[str]
    settings: ClassVar[dict[str, Setting]]

    def __init_subclass__(cls, name: str) -> None:
        own = get_annotations(cls).items()
        cls.section = name
        cls.settings = {
            attribute: Setting(key_of(name, attribute), kind, getattr(cls, attribute))
            for attribute, kind in own
        }

    def __init__(self, unnamed: Collection[str] = (), **values: Any) -> None:
        """`unnamed` are the values that stay out of the stage's name."""
        vars(self).update(values)
        self._values, self._unnamed = values, unnamed

    def to_json(self, for_name: bool) -> dict[str, Any]:
        return {
            name: value for name, value in self._values.items() if not (for_name and name in self._unnamed)
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Any:
        """A stage that was stored before a setting existed had that setting's first default."""
        newer = {
            name: setting
            for name, setting in cls.settings.items()
            if name not in stored and setting.first_default != spell(setting.default)
        }
        return cls(
            **stored, **{name: setting.parse(setting.first_default) for name, setting in newer.items()}
        )
