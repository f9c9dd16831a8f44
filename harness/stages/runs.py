"""Stages and runs.

A stage is one stretch of training with fixed settings, or one way of evaluating such a stretch. Its name
leaves out its length, so a longer run continues it. A position in a stage is a count of steps, or of updates
in a distillation.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Any, cast

from harness.stages.specs import EvalSpec, RlSpec, Spec, TrainingSpec, to_json
from harness.store import Store, files


def digest(text: str, length: int = 20) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Segment:
    """The part of a stage that one run uses."""

    spec: TrainingSpec
    begin: int
    end: int
    stride: int  # the stage can stop only at positions this far apart
    method: str = ""  # that trains it, which for a teacher or before a late start is not the run's own

    def round_up(self, position: int) -> int:
        return self.begin + max(1, -((self.begin - position) // self.stride)) * self.stride


@dataclass(eq=False, slots=True)
class Stage:
    name: str
    spec: Spec
    seed: int
    parent: "Stage | None"
    fork: int  # the position of the parent at which it begins; an evaluation reads any position

    @classmethod
    def of(cls, spec: Spec, seed: int, parent: "Stage | None", fork: int = 0) -> "Stage":
        name = digest(f"{parent.name if parent else ''}@{fork} {seed} {spec.text}")
        return cls(f"{spec.kind}-{name}", spec, seed, parent, fork)

    @property
    def is_evaluation(self) -> bool:
        return isinstance(self.spec, EvalSpec)

    @property
    def training(self) -> TrainingSpec:
        """The spec of a stage that is no evaluation."""
        return cast(TrainingSpec, self.spec)

    @property
    def begin(self) -> int:
        return self.fork if isinstance(self.spec, RlSpec) else 0

    @property
    def source(self) -> "Stage":
        """The parent of a stage that must have one."""
        assert self.parent is not None
        return self.parent

    @property
    def agent_spec(self) -> Any:
        """The spec of the stage that trained, from rewards, the agent that this one works with."""
        return self.spec if isinstance(self.spec, RlSpec) else self.source.agent_spec

    def save(self, store: Store) -> None:
        record = {
            "kind": self.spec.kind,
            "revision": self.spec.revision,
            "seed": self.seed,
            "fork": self.fork,
        }
        record |= {"parent": self.parent and self.parent.name, "settings": to_json(self.spec)}
        files.write_json(store.stage(self.name).path / "stage.json", record)


@dataclass(frozen=True, slots=True)
class Measurement:
    """An evaluation of some positions of one stage."""

    split: str
    stage: Stage
    positions: tuple[int, ...]


@dataclass(slots=True)
class Run:
    name: str
    game: str
    mode: str
    method: str
    augmentation: str
    seed: int
    settings: str  # those that shape it and differ from the defaults, written as overrides
    segments: tuple[Segment, ...]
    stages: tuple[Stage, ...]  # one for each segment
    spare_states: tuple[int, ...]  # positions of the last stage at which a later sweep is likely to fork
    finals: tuple[Measurement, ...]
    curves: list[Measurement] = field(default_factory=list)
    used: dict[str, str] = field(default_factory=dict)  # each setting that it reads, as an override spells it

    def value_of(self, key: str) -> str:
        return self.used.get(key, "")

    @property
    def measurements(self) -> list[Measurement]:
        return [*self.finals, *self.curves]

    @property
    def steps(self) -> int:
        """Steps of reinforcement learning, after rounding up to whole rollouts."""
        return max(segment.end for segment in self.segments if not segment.spec.distils)

    def record(self) -> dict[str, Any]:
        """What a store keeps, so that a run can be found by its name alone."""
        stages = [
            [stage.name, segment.end] for stage, segment in zip(self.stages, self.segments, strict=True)
        ]
        finals, curves = (
            [[m.split, m.stage.name, m.positions] for m in kind] for kind in (self.finals, self.curves)
        )
        record = {"name": self.name, "stages": stages, "finals": finals, "curves": curves}
        return record | {"evaluation": to_json(self.finals[0].stage.spec)}

    def labels(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("game", "mode", "method", "augmentation", "seed")}
