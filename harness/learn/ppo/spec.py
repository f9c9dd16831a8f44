"""PPO's settings and specs, and how a run is laid out in stages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from harness.benchmarks import DISTANCE, GAMES
from harness.benchmarks.base import NO_MODE, WorldSpec
from harness.settings.fields import Role, Section
from harness.settings.values import Chance, Count, Moment, Names, Rate, Weight
from harness.stages.runs import Segment, Stage
from harness.stages.specs import UNNAMED, Component, EvalSpec, Machine, RlSpec

if TYPE_CHECKING:
    from harness.plan.reader import Reader

PLAIN = Component("ppo", {})
_ACTIVATION_BYTES = 0.8e6  # of one frame in one training pass of IMPALA, in bf16


class Ppo(Section, name="ppo"):
    num_envs: Annotated[Count, Field(le=16_384), "Environments that are stepped together."] = 64
    rollout: Annotated[Count, "Steps of each environment between two updates."] = 256
    epochs: Annotated[Count, "Passes over each rollout."] = 3
    minibatches: Annotated[Count, "Gradient steps in each pass."] = 8
    lr: Annotated[Rate, "Adam's learning rate, which stays constant."] = 5e-4
    gamma: Annotated[Chance, "The discount."] = 0.999
    gae_lambda: Annotated[Chance, "The λ of generalised advantage estimation."] = 0.95
    clip: Annotated[Rate, "How far the probability ratio, and the value, may move in one update."] = 0.2
    value_weight: Annotated[Weight, "The weight of the value loss."] = 0.5
    entropy_weight: Annotated[Weight, "The weight of the entropy bonus."] = 0.01
    max_grad_norm: Annotated[Rate, "The gradient is scaled down to at most this norm."] = 0.5
    reward_gamma: Annotated[
        Chance,
        "Rewards are divided by the running deviation of their discounted sum. This is that sum's "
        "discount, which the authors' code leaves at 0.99 although ppo.gamma is 0.999.",
    ] = 0.99
    encoder: Annotated[str, Role.ENCODER, Role.DESIGN, "The network from frames to features."] = "impala"


class Start(Section, name="start"):
    steps: Annotated[
        Moment, Role.MOMENT, Role.DESIGN, "Until then, train with start.method. Procgen only."
    ] = 0
    method: Annotated[str, Role.METHOD, Role.DESIGN, "The method before start.steps."] = "ppo"
    augmentation: Annotated[
        Names | None,
        Role.AUGMENTATIONS,
        Role.DESIGN,
        "The augmentation before start.steps. By default the run's own.",
    ] = None


class Distance(Section, name="eval"):
    distance_augmentation: Annotated[Names, Role.AUGMENTATIONS, "The augmentation of the split distance."] = (
        "crop",
    )


@dataclass(frozen=True)
class Cost:
    """What a method asks of a machine, for estimates of time and memory."""

    passes: float = 1  # through the network and back, for each frame of a minibatch
    extra_passes: float = 0  # for each frame of a rollout, outside PPO's epochs
    rollouts_kept: int = 1


def pass_seconds(machine: Machine) -> float:
    """To train IMPALA on one frame once. A forward pass is a third of it."""
    return machine.seconds(cpu=4.2e-4, gpu=5.3e-6)


@dataclass(frozen=True)
class PpoEvalSpec(EvalSpec):
    worker = "harness.learn.ppo.evaluator.PpoEvaluator"
    world: WorldSpec
    distance: tuple[Component, ...] = ()
    policy: dict[str, Any] | None = None  # options of the method's `evaluate`
    as_trained: bool = False  # set where release 0.1 scored another agent than the one trained

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        benchmark = GAMES[self.world.game]
        return (
            self.episodes
            * benchmark.episode_steps
            * (pass_seconds(machine) / 3 + benchmark.step_seconds(machine))
        )


@dataclass(frozen=True)
class PpoSpec(RlSpec):
    kind, worker, evaluation_spec = "ppo", "harness.learn.ppo.loop.PpoLearner", PpoEvalSpec
    file_bytes, can_be_forked = (2.5e6, 9e6), True
    world: WorldSpec
    ppo: Ppo
    method: Component
    augmentations: tuple[Component, ...]
    encoder: Component | None = None  # unless its name in `ppo` says all
    cost: Cost = field(default=Cost(), metadata=UNNAMED)

    @property
    def game(self) -> str:
        return self.world.game

    @property
    def encoder_component(self) -> Component:
        return self.encoder or Component(self.ppo.encoder, {})

    @property
    def width(self) -> int:
        return 1 if self.encoder_component.plugin else self.encoder_component.settings.get("width", 1)

    @property
    def rollout_steps(self) -> int:
        return self.ppo.num_envs * self.ppo.rollout

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        passes = 1 / 3 + self.ppo.epochs * self.cost.passes + self.cost.extra_passes
        return passes * self.width**2 * pass_seconds(machine) + GAMES[self.game].step_seconds(machine)

    def memory_bytes(self, stage: Stage, end: int, on_gpu: bool) -> float:
        working = super().memory_bytes(stage, end, on_gpu)
        if on_gpu:  # a whole minibatch's activations, once cached from warming up and once in its graph
            working = max(
                working,
                2
                * self.rollout_steps
                / self.ppo.minibatches
                * self.cost.passes
                * self.width
                * _ACTIVATION_BYTES,
            )
        return working + self.rollout_steps * self.cost.rollouts_kept * math.prod(GAMES[self.game].frame)

    def _evaluated_world(self, s: "Reader", split: str, blame: str) -> WorldSpec:
        mode = s.get("eval.mode") if s.benchmark.has_modes else None
        return plan_world(s, mode or self.world.mode, split, blame)

    def splits(self, s: "Reader") -> tuple[str, ...]:
        return s.benchmark.splits_of(s.game, self._evaluated_world(s, "train", "eval.mode").mode)

    def evaluation(self, s: "Reader", segment: Segment, split: str, episodes: int) -> EvalSpec:
        world = self._evaluated_world(s, "train" if split == DISTANCE else split, "eval.splits")
        distance = (
            s.augmentations("eval.distance_augmentation", "the policy distance") if split == DISTANCE else ()
        )
        trainer, is_ppo = s.entry(segment.method), isinstance(segment.spec, PpoSpec)
        policy = trainer.target.plan_policy(s, segment.spec) if is_ppo else None
        return PpoEvalSpec(
            episodes,
            world,
            distance,
            policy,
            is_ppo and bool(trainer.plugin) and trainer.target.changes_the_agent(),
        )


def plan_world(s: "Reader", mode: str, split: str, blame: str = "mode") -> WorldSpec:
    with s.blame(blame):
        return s.benchmark.plan_world(s, mode, split)


def _stretches(
    s: "Reader", name: str, key: str, since: int, until: int
) -> Iterator[tuple[PpoSpec, int, str]]:
    """The specs under which a method trains, each with the step at which it ends."""
    ppo, method = s.section(Ppo, name), s.entry(name).target
    if ppo.minibatches > (size := ppo.num_envs * ppo.rollout):
        raise s.error(
            "ppo.minibatches", f"a rollout of {size} steps cannot fill {ppo.minibatches} minibatches"
        )
    world = plan_world(s, method.plan_mode(s) if s.benchmark.has_modes else NO_MODE, "train")
    plain = PpoSpec(world, ppo, PLAIN, (), s.encoder(ppo.encoder))
    first, last = (min(max(edge, since), until) for edge in method.plan_window(s, size, until))
    if first > since:
        yield plain, first, name
    if last > first:
        component, augmentations = method.plan_method(s, name, key)
        cost = method.plan_cost(component.settings, len(augmentations))
        yield PpoSpec(world, ppo, component, augmentations, plain.encoder, cost), last, name
    if until > last:
        yield plain, until, name


def segments(s: "Reader", method: str, key: str = "augmentation", until: int = 0) -> list[Segment]:
    """`key` is the setting that names the method's augmentation."""
    until, stretches = until or s.steps, list[tuple[PpoSpec, int, str]]()
    forks = s.peek("start.method") != method or s.peek("start.augmentation") is not None
    if since := (s.get("start.steps") if forks else 0):
        if since >= until:
            raise s.error(
                "start.steps", f"start.steps ({since:,}) must come before training ends ({until:,})"
            )
        stretches += _stretches(s, s.trainer("start.method"), "start.augmentation", 0, since)
    stretches += _stretches(s, method, key, since, until)

    found: list[Segment] = []
    for spec, end, trainer in stretches:
        continued = found.pop() if found and found[-1].spec.text == spec.text else None
        begin = continued.begin if continued else found[-1].end if found else 0
        end = Segment(spec, begin, end, spec.rollout_steps).round_up(end)
        found.append(Segment(spec, begin, end, spec.rollout_steps, trainer))
    return found
