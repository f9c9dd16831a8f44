"""A spec holds all that shapes a stage, but for its seed and its parent. Each algorithm defines its own.

A field that has a default stays out of the stage's name while it has that value. So a new field with a
default renames no stored stage.
"""

import json
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Any, ClassVar, get_args, get_origin, get_type_hints

from harness.settings.fields import Section

if TYPE_CHECKING:
    from harness.plan.reader import Reader
    from harness.stages.runs import Segment, Stage

UNNAMED = {"unnamed": True}  # the metadata of a field that never shapes a result


@dataclass(frozen=True)
class Machine:
    """A reference machine of docs/speed.md."""

    name: str
    has_gpu: bool

    def seconds(self, cpu: float, gpu: float) -> float:
        return gpu if self.has_gpu else cpu


TWO_CORES, H100 = Machine("2 CPU cores", False), Machine("one H100", True)


@dataclass(frozen=True)
class Component:
    """How a spec refers to a method, an augmentation or an encoder."""

    name: str
    settings: dict[str, Any]
    plugin: str = ""  # the digest of its file, unless it is built in
    revision: int = 1
    unnamed: tuple[str, ...] = field(default=(), metadata=UNNAMED)  # settings that stay out of the name


def to_json(value: Any, for_name: bool = False) -> Any:
    if isinstance(value, Section):
        return value.to_json(for_name)
    if isinstance(value, tuple):
        return [to_json(item, for_name) for item in value]
    if not is_dataclass(value):
        return value
    record = {}
    for one in fields(value):
        own = getattr(value, one.name)
        is_unnamed = one.metadata == UNNAMED or (one.default is not MISSING and own == one.default)
        if not (for_name and is_unnamed):
            record[one.name] = to_json(own, for_name)
    if for_name and isinstance(value, Component):
        record["settings"] = {name: own for name, own in value.settings.items() if name not in value.unnamed}
    return record


def from_json(kind: Any, stored: Any) -> Any:
    if stored is None or get_origin(kind) is dict:
        return stored
    if get_origin(kind) is tuple:
        return tuple(from_json(get_args(kind)[0], item) for item in stored)
    if NoneType in get_args(kind):
        return from_json(get_args(kind)[0], stored)
    if issubclass(kind, Section):
        return kind.from_json(stored)
    if not is_dataclass(kind):
        return stored
    hints = get_type_hints(kind)
    return kind(**{name: from_json(hints[name], value) for name, value in stored.items()})  # type: ignore[operator]


@dataclass(frozen=True)
class Spec:
    kind: ClassVar[str]  # it begins the stage's name
    revision: ClassVar[int] = 1  # raise it when a change to the algorithm alters results
    worker: ClassVar[str]  # the class that does the work, by name, so that planning imports no torch

    @cached_property
    def text(self) -> str:
        return json.dumps([self.kind, self.revision, to_json(self, for_name=True)], sort_keys=True)

    @property
    def components(self) -> list[Component]:
        values = (getattr(self, one.name) for one in fields(self))
        return [
            item
            for own in values
            for item in (own if isinstance(own, tuple) else [own])
            if isinstance(item, Component)
        ]

    def unit_seconds(self, stage: "Stage", machine: Machine) -> float:
        """The time of one step, one update of a distillation, or one evaluation."""
        raise NotImplementedError

    def memory_bytes(self, stage: "Stage", end: int, on_gpu: bool) -> float:
        """What the stage holds on its device on the way to `end`."""
        return 4e9 if on_gpu else 0.5e9


@dataclass(frozen=True)
class EvalSpec(Spec):
    kind = "eval"
    episodes: int

    def for_acting(self) -> "EvalSpec":
        """Without what only the episodes need."""
        return self


@dataclass(frozen=True)
class TrainingSpec(Spec):
    kinds: ClassVar[dict[str, type["TrainingSpec"]]] = {}
    evaluation_spec: ClassVar[type[EvalSpec]]
    file_bytes: ClassVar[tuple[float, float]]  # of the weights, and of the whole state
    # A distillation counts its own updates from zero, and needs its parent again whenever it resumes.
    distils: ClassVar[bool] = False
    reads_parents_state: ClassVar[bool] = True  # and not its weights alone
    can_be_forked: ClassVar[bool] = False  # if so, it saves spare weights and states for later sweeps

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            cls.kinds[cls.kind] = cls

    def env_steps(self, amount: int) -> int:
        """The steps in an environment that `amount` of this stage's work takes."""
        return amount

    def replay_bytes(self, end: int) -> int:
        return 0


@dataclass(frozen=True)
class RlSpec(TrainingSpec):
    """Of a stage that learns from rewards. It also decides the agent of the stages that distil or score it.

    A subclass has `game`, `method`, `augmentations` and `encoder_component`, as fields or as properties.
    """

    def splits(self, s: "Reader") -> tuple[str, ...]:
        """Those that `all` stands for."""
        return s.benchmark.splits

    def evaluation(self, s: "Reader", segment: "Segment", split: str, episodes: int) -> EvalSpec:
        """How to score a segment of a run whose last stage of this sort is this one."""
        raise NotImplementedError
