"""DQN's settings and specs."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from harness.benchmarks import GAMES
from harness.learn.off_policy.spec import check_n_step, check_split, refuse_late_start
from harness.settings.fields import Role, Section
from harness.settings.values import Chance, Count, Rate
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component, EvalSpec, Machine, RlSpec

if TYPE_CHECKING:
    from harness.plan.reader import Reader

PLAIN = Component("dqn", {})


class Dqn(Section, name="dqn"):
    batch: Annotated[Count, "Transitions in each update."] = 32
    lr: Annotated[Rate, "Adam's learning rate."] = 1e-4
    gamma: Annotated[Chance, "The discount."] = 0.99
    n_step: Annotated[Count, "Rewards that a target sums before it bootstraps."] = 10
    updates_per_step: Annotated[Count, "Updates after each step."] = 1
    max_grad_norm: Annotated[Rate, "The gradient is scaled down to at most this norm."] = 10.0
    warmup_agent_steps: Annotated[Count, "Random actions before learning begins."] = 1600
    decay_agent_steps: Annotated[
        Count, "Steps after the warm-up over which ε falls from 1 to dqn.epsilon."
    ] = 5000
    epsilon: Annotated[Chance, "The chance of a random action in training, once it has fallen."] = 0.1
    eval_epsilon: Annotated[Chance, "The chance of a random action in evaluation."] = 0.05
    replay: Annotated[Count, "Transitions that the replay buffer holds."] = 100_000
    encoder: Annotated[str, Role.ENCODER, Role.DESIGN, "The network from frames to features."] = "dqn_padded"


@dataclass(frozen=True)
class DqnEvalSpec(EvalSpec):
    worker = "harness.learn.dqn.loop.DqnEvaluator"
    epsilon: float

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        benchmark = GAMES[stage.agent_spec.game]
        return self.episodes * benchmark.episode_steps * benchmark.step_seconds(machine)


@dataclass(frozen=True)
class DqnSpec(RlSpec):
    kind, worker, evaluation_spec = "dqn", "harness.learn.dqn.loop.DqnLearner", DqnEvalSpec
    file_bytes = (32e6, 97e6)
    game: str
    dqn: Dqn
    augmentations: tuple[Component, ...]
    method: Component = PLAIN
    encoder: Component | None = None  # unless its name in `dqn` says all

    @property
    def encoder_component(self) -> Component:
        return self.encoder or Component(self.dqn.encoder, {})

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        transitions = self.dqn.updates_per_step * self.dqn.batch
        return transitions * machine.seconds(cpu=1.9e-3, gpu=3e-5) + GAMES[self.game].step_seconds(machine)

    def replay_bytes(self, end: int) -> int:
        return min(end, self.dqn.replay) * math.prod(GAMES[self.game].frame)

    def memory_bytes(self, stage: Stage, end: int, on_gpu: bool) -> float:
        return super().memory_bytes(stage, end, on_gpu) + self.replay_bytes(end)

    def evaluation(self, s: "Reader", segment: Segment, split: str, episodes: int) -> EvalSpec:
        check_split(s, split)
        return DqnEvalSpec(episodes, s.get("dqn.eval_epsilon"))


def segment(s: "Reader") -> Segment:
    refuse_late_start(s)
    dqn = s.section(Dqn, without=("eval_epsilon",))
    check_n_step(s, dqn)
    augmentations = s.augmentations("augmentation") if s.entry(s.method).augments else ()
    spec = DqnSpec(s.game, dqn, augmentations, s.method_component(s.method), s.encoder(dqn.encoder))
    return Segment(spec, 0, s.steps, 1, s.method)
