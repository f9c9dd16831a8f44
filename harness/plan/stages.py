"""Stages and runs.

A stage is a line of training with fixed settings, or one way of evaluating such a line. Its name leaves out
how far it goes, so a longer budget continues a shorter one. Places on a line are called marks: steps for
reinforcement learning, gradient updates for distillation.
"""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness import games
from harness.store import Store, files
from harness.sweep.settings import spell_setting

# Raise a kind's revision whenever a change to the code alters its results.
REVISIONS = {"ppo": 1, "exda": 1, "sac": 1, "sac_exda": 1, "dqn": 1, "eval": 1}
DISTILLING = ("exda", "sac_exda")
Spec = dict[str, Any]


def digest(text: str, length: int = 20) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Recipe:
    """The resolved settings of a stage: all that shapes it but its seed and its parent."""

    kind: str
    spec: Spec

    @cached_property
    def text(self) -> str:
        return json.dumps([self.kind, REVISIONS[self.kind], self.spec], sort_keys=True)


@dataclass(frozen=True)
class Leg:
    """The part of a line that one run travels."""

    recipe: Recipe
    begin: int
    end: int
    stride: int  # marks lie this far apart
    method: str = ""  # that trains it with PPO, which for a teacher or an early phase is not the run's own

    def round_up(self, mark: int) -> int:
        return self.begin + max(1, -((self.begin - mark) // self.stride)) * self.stride


@dataclass(eq=False, slots=True)
class Stage:
    name: str
    kind: str
    spec: Spec
    seed: int
    parent: "Stage | None"
    fork: int  # the mark of the parent at which it begins; an evaluation reads any mark

    @classmethod
    def of(cls, recipe: Recipe, seed: int, parent: "Stage | None", fork: int = 0) -> "Stage":
        name = digest(f"{parent.name if parent else ''}@{fork} {seed} {recipe.text}")
        return cls(f"{recipe.kind}-{name}", recipe.kind, recipe.spec, seed, parent, fork)

    @property
    def begin(self) -> int:
        return 0 if self.kind in DISTILLING else self.fork

    @property
    def source(self) -> "Stage":
        """The parent of a stage that must have one."""
        assert self.parent is not None
        return self.parent

    def save(self, store: Store) -> None:
        record = {"kind": self.kind, "revision": REVISIONS[self.kind], "seed": self.seed, "fork": self.fork}
        record |= {"parent": self.parent and self.parent.name, "settings": self.spec}
        files.write_json(store.stage(self.name).path / "stage.json", record)

    @classmethod
    def load(cls, store: Store, name: str) -> "Stage | None":
        if (
            record := files.read_record(store.stage(name).path / "stage.json", kind=str, settings=dict)
        ) is None:
            return None
        parent = record["parent"] and cls.load(store, record["parent"])
        return cls(name, record["kind"], record["settings"], record["seed"], parent, record["fork"])


@dataclass(frozen=True, slots=True)
class Measurement:
    """An evaluation of some marks of one stage."""

    split: str
    stage: Stage
    marks: tuple[int, ...]


@dataclass(slots=True)
class Run:
    name: str
    game: str
    mode: str
    method: str
    augmentation: str
    seed: int
    settings: str  # those that shape it and differ from the defaults, written as overrides
    legs: tuple[Leg, ...]
    stages: tuple[Stage, ...]  # one for each leg
    spare_states: tuple[int, ...]  # marks of the last stage at which a later sweep is likely to fork
    finals: tuple[Measurement, ...]
    curves: list[Measurement] = field(default_factory=list)
    used: dict[str, Any] = field(default_factory=dict)  # the value of each setting that it reads

    def value_of(self, key: str) -> str:
        """As an override would give it, or empty if the run does not use that setting."""
        return spell_setting(key, self.used[key], self.used["steps"]) if key in self.used else ""

    @property
    def measurements(self) -> list[Measurement]:
        return [*self.finals, *self.curves]

    @property
    def steps(self) -> int:
        """Steps of reinforcement learning, after rounding up to whole rollouts."""
        return max(leg.end for leg in self.legs if leg.recipe.kind not in DISTILLING)

    @property
    def is_shortened(self) -> bool:
        return games.is_shortened(self.game, self.steps)

    def record(self) -> dict[str, Any]:
        """What a store keeps, so that a run can be found by its name alone."""
        stages = [[stage.name, leg.end] for stage, leg in zip(self.stages, self.legs, strict=True)]
        finals, curves = (
            [[m.split, m.stage.name, m.marks] for m in kind] for kind in (self.finals, self.curves)
        )
        return {"name": self.name, "stages": stages, "finals": finals, "curves": curves}

    def labels(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("game", "mode", "method", "augmentation", "seed")}
