"""ExDA's settings and specs: a distillation after reinforcement learning."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from harness.benchmarks import GAMES
from harness.benchmarks.base import WorldSpec
from harness.learn.ppo.spec import pass_seconds
from harness.learn.sac.spec import frame_seconds
from harness.settings.fields import Role, Section
from harness.settings.values import Count, Moment, Names, Rate, one_of, percent
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component, Machine, TrainingSpec

if TYPE_CHECKING:
    from harness.plan.reader import Reader


class Exda(Section, name="exda"):
    teacher: Annotated[str, Role.METHOD, Role.DESIGN, "The method that trains the teacher."] = "ppo"
    teacher_steps: Annotated[Moment, Role.MOMENT, "How long the teacher trains."] = percent(80)
    teacher_augmentation: Annotated[
        Names | None, Role.AUGMENTATIONS, Role.DESIGN, "The teacher's augmentation. By default the run's own."
    ] = None
    frames: Annotated[
        Count, "Frames that the teacher plays for the student. On SAC its replay buffer serves instead."
    ] = 491_520
    epochs: Annotated[Count, Field(le=10_000), "Passes over those frames."] = 30
    minibatches: Annotated[
        Count | None, "The frames divided by this give the batch size. By default that is 120, or sac.batch."
    ] = None
    lr: Annotated[Rate, "Adam's first learning rate."] = 1e-3
    lr_schedule: Annotated[
        str,
        one_of("block_linear", "constant"),
        "block_linear lowers the learning rate every 3 epochs; or constant.",
    ] = "block_linear"
    value_term: Annotated[bool, Role.DESIGN, "Whether the value is distilled too."] = False
    clean_term: Annotated[bool, Role.DESIGN, "Whether the student also learns from clean frames."] = True
    reinit: Annotated[
        bool, Role.DESIGN, "Whether the student starts from new weights, and not from the teacher's."
    ] = False


@dataclass(frozen=True)
class DistilSpec(TrainingSpec):
    distils = True
    epochs: int
    lr: float
    lr_schedule: str
    clean_term: bool
    reinit: bool
    augmentations: tuple[Component, ...]
    frames: int
    batch: int

    @property
    def epoch_updates(self) -> int:
        return -(-self.frames * (len(self.augmentations) + self.clean_term) // self.batch)

    def segment(self, s: "Reader") -> Segment:
        return Segment(self, 0, self.epochs * self.epoch_updates, self.epoch_updates, s.method)


@dataclass(frozen=True)
class PpoDistilSpec(DistilSpec):
    kind, worker = "exda", "harness.learn.distil.students.PpoStudent"
    file_bytes, reads_parents_state = (2.5e6, 7.5e6), False
    world: WorldSpec
    num_envs: int
    value_term: bool
    as_trained: bool = False  # set where release 0.1 distilled another agent than the one trained

    def env_steps(self, amount: int) -> int:
        return self.frames

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        return self.batch * pass_seconds(machine)

    def memory_bytes(self, stage: Stage, end: int, on_gpu: bool) -> float:
        return super().memory_bytes(stage, end, on_gpu) + self.frames * math.prod(
            GAMES[self.world.game].frame
        )


@dataclass(frozen=True)
class SacDistilSpec(DistilSpec):
    kind, worker, file_bytes = "sac_exda", "harness.learn.distil.students.SacStudent", (13e6, 38e6)

    def env_steps(self, amount: int) -> int:
        return 0

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        return self.batch * 3 * frame_seconds(machine)

    def memory_bytes(self, stage: Stage, end: int, on_gpu: bool) -> float:
        return super().memory_bytes(stage, end, on_gpu) + stage.agent_spec.replay_bytes(stage.fork)


def teacher_steps(s: "Reader") -> int:
    if (steps := s.get("exda.teacher_steps")) == 0:
        raise s.error("exda.teacher_steps", "exda.teacher_steps must be above 0")
    return int(steps)


def common_fields(s: "Reader", frames: int, usual_batch: int) -> dict[str, Any]:
    values = {key: s.get(f"exda.{key}") for key in ("epochs", "lr", "lr_schedule", "clean_term", "reinit")}
    values["augmentations"] = s.augmentations("augmentation", s.method)
    if (minibatches := s.get("exda.minibatches")) and minibatches > frames:
        raise s.error("exda.minibatches", f"{frames:,} frames cannot fill {minibatches:,} minibatches")
    return values | {"frames": frames, "batch": frames // minibatches if minibatches else usual_batch}
