"""SAC's settings and specs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from harness.benchmarks import GAMES
from harness.learn.off_policy.spec import check_n_step, check_split, refuse_late_start
from harness.settings.fields import Role, Section
from harness.settings.values import Chance, Count, Rate, one_of
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component, EvalSpec, Machine, RlSpec

if TYPE_CHECKING:
    from harness.plan.reader import Reader

PLAIN = Component("sac", {})
_FOR_PIXELS = ("encoder", "encoder_tau", "encoder_tanh", "conv_init", "features")


class Sac(Section, name="sac"):
    action_repeat: Annotated[
        Annotated[Count, Field(le=1000)] | None, "Simulator steps for each action. By default the task's own."
    ] = None
    encoder: Annotated[str, Role.ENCODER, Role.DESIGN, "The network from frames to features."] = "sac_ae"
    hidden: Annotated[Count, "Units in each of the actor's and the critics' two hidden layers."] = 1024
    batch: Annotated[Count, "Transitions in each update."] = 512
    lr: Annotated[Rate, "Adam's learning rate for the actor and the critic."] = 1e-3
    alpha_lr: Annotated[Rate, "Adam's learning rate for the temperature."] = 1e-3
    alpha_beta1: Annotated[Chance, Field(lt=1), "Adam's β1 for the temperature."] = 0.9
    gamma: Annotated[Chance, "The discount."] = 0.99
    tau: Annotated[Chance, "How far the target's Q functions move toward the critic's."] = 0.01
    encoder_tau: Annotated[Chance, "How far the target's encoder moves toward the critic's."] = 0.01
    target_period: Annotated[Count, "Steps between two moves of the target."] = 2
    actor_period: Annotated[Count, "Steps between two updates of the actor and the temperature."] = 2
    log_std_min: Annotated[
        float, Field(lt=2, allow_inf_nan=False), "The policy's least log standard deviation."
    ] = -10.0
    encoder_tanh: Annotated[bool, "Whether a tanh follows the encoder's layer norm."] = True
    conv_init: Annotated[
        str,
        one_of("orthogonal", "centre_tap"),
        "The convolutions' first weights: orthogonal, or centre_tap for zeros around an orthogonal centre.",
    ] = "orthogonal"
    warmup_agent_steps: Annotated[Count, "Random actions before learning begins."] = 1000
    replay: Annotated[Count, "Transitions that the replay buffer holds."] = 100_000
    features: Annotated[
        Count, "The size of the actor's and the critic's projections of the encoder's output."
    ] = 50
    n_step: Annotated[Count, "Rewards that a target sums before it bootstraps."] = 1
    update_period: Annotated[Count, "Steps between two updates."] = 1
    first_updates: Annotated[Count, "Updates at the end of the warm-up."] = 1


class Views(Section, name="drq"):
    k: Annotated[Count, Role.DESIGN, "Augmented views over which the critic's target is averaged."] = 2
    m: Annotated[Count, Role.DESIGN, "Augmented views over which the critic's loss is averaged."] = 2


def frame_seconds(machine: Machine) -> float:
    """To pass one frame forward through the default encoder."""
    return machine.seconds(cpu=2.9e-4, gpu=1.5e-6)


@dataclass(frozen=True)
class SacEvalSpec(EvalSpec):
    worker = "harness.learn.sac.loop.SacEvaluator"
    split: str = "train"
    files: str | None = None  # the fingerprint of the split's videos or colours

    def for_acting(self) -> EvalSpec:
        return SacEvalSpec(self.episodes)

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        trained, benchmark = stage.agent_spec, GAMES[stage.agent_spec.game]
        return self.episodes * benchmark.episode_steps / trained.repeat * benchmark.step_seconds(machine)


@dataclass(frozen=True)
class SacSpec(RlSpec):
    kind, worker, evaluation_spec = "sac", "harness.learn.sac.loop.SacLearner", SacEvalSpec
    file_bytes = (13e6, 110e6)
    game: str
    sac: Sac
    render: int  # the side of a frame, or 0 for states
    k: int
    m: int
    augmentations: tuple[Component, ...]
    method: Component = PLAIN
    encoder: Component | None = None  # unless its name in `sac` says all

    @property
    def repeat(self) -> int:
        return self.sac.action_repeat or 1

    @property
    def encoder_component(self) -> Component:
        return self.encoder or Component(self.sac.encoder, {})

    def unit_seconds(self, stage: Stage, machine: Machine) -> float:
        pixels, heads = self.render > 0, machine.seconds(cpu=2.6e-4, gpu=3e-6) * (self.sac.hidden / 1024) ** 2
        passes = pixels * (3 * self.m + 2 * self.k + 1 / self.sac.actor_period)
        depth = 2.3 if self.sac.encoder == "svea" else 1
        update = self.sac.batch * (passes * depth * frame_seconds(machine) + heads)
        return (
            update / self.sac.update_period + pixels * GAMES[self.game].step_seconds(machine)
        ) / self.repeat

    def replay_bytes(self, end: int) -> int:
        return min(end // self.repeat, self.sac.replay) * (3 * self.render**2 or 256)

    def memory_bytes(self, stage: Stage, end: int, on_gpu: bool) -> float:
        return super().memory_bytes(stage, end, on_gpu) + self.replay_bytes(end)

    def evaluation(self, s: "Reader", segment: Segment, split: str, episodes: int) -> EvalSpec:
        check_split(s, split)
        if split in s.benchmark.splits:
            return SacEvalSpec(episodes)
        if not self.render:
            raise s.error("eval.splits", f"an agent that sees states cannot be tested on {split}")
        return SacEvalSpec(episodes, split, s.benchmark.plan_split_files(s, split))


def segment(s: "Reader", name: str, key: str = "augmentation", until: int = 0) -> Segment:
    """`key` is the setting that names the method's augmentation."""
    refuse_late_start(s)
    method = s.entry(name).target
    render, augmentations = method.plan_frames(s, key)
    repeat = s.get("sac.action_repeat", name) or s.benchmark.action_repeat(s.game)
    sac = s.section(
        Sac, name, without=method._ignores + (() if render else _FOR_PIXELS), action_repeat=repeat
    )
    check_n_step(s, sac)
    one_view = dict.fromkeys(method._ignores if method.augments else ("k", "m"), 1)
    views = s.section(Views, name, without=tuple(one_view), **one_view)
    encoder = s.encoder(sac.encoder) if render else None
    spec = SacSpec(s.game, sac, render, views.k, views.m, augmentations, s.method_component(name), encoder)
    return Segment(spec, 0, -(-(until or s.steps) // repeat) * repeat, repeat, name)
