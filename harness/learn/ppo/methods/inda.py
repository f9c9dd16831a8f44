"""InDA and UCB-InDA: a distillation phase after every few PPO updates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from harness.lazy import torch
from harness.learn.entries import register
from harness.learn.ppo.method import Method
from harness.learn.ppo.methods.bandit import Arms, Ucb, plan_arms
from harness.learn.ppo.spec import Cost
from harness.learn.runtime.rng import random_key
from harness.settings.fields import Role, Section
from harness.settings.values import Count, Moment, Rate, one_of, percent
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.augment.applying import Augmentation
    from harness.plan.reader import Reader


class Window(Section, name="da"):
    window: Annotated[
        tuple[Moment, Moment],
        Role.LIST,
        Role.MOMENT,
        Role.DESIGN,
        "The first and last step of distillation. The paper's InDA[0, 5] is [0, 5M].",
    ] = (0, percent(100))


@register(
    "inda",
    "InDA",
    defaults={"ppo.num_envs": 32},
    section="da",
    reads=[Window],
    graph_depends_on=(),
    colour="#0072B2",
)
class Inda(Method):
    lr: Annotated[Rate, "The learning rate of distillation, which has an Adam of its own."] = 1e-4
    interval: Annotated[
        Count, "Rollouts between two phases of distillation. Each phase uses all of their frames."
    ] = 5
    epochs: Annotated[Count, "Passes over those frames."] = 3

    @classmethod
    def plan_window(cls, s: "Reader", rollout_steps: int, until: int) -> tuple[int, int]:
        first, last = s.get("da.window")
        if first > last or 0 < last < min(rollout_steps, 100):
            raise s.error(
                "da.window", f"da.window is [first, last] in steps, as in [0, 5M], not [{first}, {last}]"
            )
        return first, until if last == s.steps else last

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(
            extra_passes=settings["epochs"] * (1 + augmentations) + 1 / 3, rollouts_kept=settings["interval"]
        )

    def setup(self) -> None:
        self.rollouts_kept = self.interval
        self.gains: list[float] = []  # one for each rollout since the last phase

    def setup_training(self) -> None:
        from harness.learn.distil.distiller import Distiller, policy_and_value_gap
        from harness.learn.runtime.optimiser import Adam

        context = self.context
        self.adam = Adam(context.flat, self.lr, eps=1e-5)
        batch = context.ppo.num_envs * context.ppo.rollout // context.ppo.minibatches
        self.distiller = Distiller(context.backend, self.net.packed, policy_and_value_gap, self.adam, batch)

    def after_update(self) -> dict[str, Any] | None:
        self.gains.append(self.context.mean_return)
        if len(self.gains) < self.interval:
            return None
        gains, self.gains = self.gains, []
        return self.phase(gains)

    def phase(self, gains: list[float]) -> dict[str, Any]:
        return self.distil(self.context.augmentations)

    def distil(self, augmentations: Sequence["Augmentation"]) -> dict[str, Any]:
        """DA, with the network as it stands for the teacher."""
        context, key = self.context, random_key(self.context.seed, "distil", self.context.step)
        self.distiller.teach(context.frames, self.distiller.predict(context.frames), [None, *augmentations])
        losses = [self.distiller.train(key, random_key(key, epoch)) for epoch in range(self.epochs)]
        return {"da_loss": torch.stack(losses).mean().item()}


class IdentityArm(Section, name="ucb"):
    identity_arm: Annotated[bool, Role.DESIGN, "Whether one of UCB-InDA's arms skips the phase."] = True


@register(
    "ucb_inda",
    "UCB-InDA",
    section="ucb",
    reads=[Arms, IdentityArm],
    graph_depends_on=(),
    colour="#332288",
    has_arms=True,
)
class UcbInda(Inda):
    window: Annotated[Count, Field(ge=2), "The latest gains of an arm that UCB-InDA averages."] = 3
    gain: Annotated[
        str,
        one_of("last", "mean"),
        "An arm's gain is the mean value target of the interval's last rollout, or the mean of all.",
    ] = "last"
    adapt_rounds: Annotated[
        Count | None, "Rounds in which the weight of exploration adapts. By default 10 × arms × ucb.window."
    ] = None

    @classmethod
    def plan_method(cls, s: "Reader", name: str, key: str) -> tuple[Component, tuple[Component, ...]]:
        return s.method_component(name), plan_arms(s, name, key, s.get("ucb.identity_arm"))

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return super().plan_cost(settings, 1)

    def setup(self) -> None:
        super().setup()
        arms = len(self.context.augmentations)
        self.bandit = Ucb(arms, self.window, 0, adapt_rounds=self.adapt_rounds or 10 * arms * self.window)

    def phase(self, gains: list[float]) -> dict[str, Any]:
        gain = gains[-1] if self.gain == "last" else sum(gains) / len(gains)
        arm = self.context.augmentations[self.bandit.play(gain)]
        return {"arm": arm.name} | ({} if arm.name == "identity" else self.distil([arm]))
