"""DrAC and its relatives: a consistency loss between clean and augmented frames."""

from typing import TYPE_CHECKING, Annotated, Any

from harness.lazy import Tensor, torch
from harness.learn.entries import register
from harness.learn.ppo.method import Batch, Method, kl_divergence
from harness.learn.ppo.methods.bandit import Arms, Ucb, plan_arms
from harness.learn.ppo.spec import Cost
from harness.learn.runtime import diagnostics
from harness.learn.runtime.rng import Rng
from harness.settings.fields import Role, Section
from harness.settings.values import Count, Weight, one_of, percent
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.ppo.network import Output
    from harness.plan.reader import Reader


@register("drac", "DrAC", graph_depends_on=(), colour="#009E73")
class Drac(Method):
    weight: Annotated[Weight, "The weight of the consistency loss."] = 0.1
    kl: Annotated[
        str, one_of("aug_clean", "clean_aug"), "The direction of its KL divergence: aug_clean or clean_aug."
    ] = "aug_clean"
    stop_grad: Annotated[bool, "Whether the outputs on the clean frame are held fixed."] = False

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(passes=2, rollouts_kept=cls.rollouts_kept)

    def consistency(self, batch: Batch, clean: "Output") -> Tensor:
        changed = self.net(self.augment(batch.frames, batch.rng))
        log_probs, value = (part.detach() if self.stop_grad else part for part in clean[:2])
        pair = (changed.log_probs, log_probs) if self.kl == "aug_clean" else (log_probs, changed.log_probs)
        policy_gap, value_gap = kl_divergence(*pair), (value - changed.value) ** 2
        diagnostics.log("drac_policy_loss", policy_gap)
        diagnostics.log("drac_value_loss", value_gap)
        return self.weight * (policy_gap + value_gap)

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        clean = self.net(batch.frames)
        return self.ppo_loss(batch, clean) + self.consistency(batch, clean)


def project(main: Tensor, auxiliary: Tensor) -> Tensor:
    """PAGrad: the sum of two gradients, less the part of the auxiliary one that opposes the main one."""
    length = main.dot(main)
    return main + auxiliary - torch.where(length > 0, auxiliary.dot(main).clamp(max=0) / length, 0) * main


@register("drac_pagrad", "DrAC+PAGrad", graph_depends_on=(), colour="#CC79A7")
class DracPagrad(Drac):
    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(passes=2.7, rollouts_kept=cls.rollouts_kept)

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        clean = self.net(batch.frames)
        return self.ppo_loss(batch, clean), self.consistency(batch, clean)

    def combine(self, *gradients: Tensor) -> Tensor:
        self.context.diagnostics.add(
            [("gradient_cosine", torch.cosine_similarity(gradients[0], gradients[1], dim=0))]
        )
        return project(*gradients)


@register("exdrac", "ExDrAC", defaults={"start.steps": percent(80)}, graph_depends_on=(), colour="#882255")
class ExDrac(Drac):
    def loss(self, batch: Batch) -> Tensor:
        return self.consistency(batch, self.net(batch.frames))


class IdentityArm(Section, name="ucb_drac"):
    identity_arm: Annotated[bool, Role.DESIGN, "Whether one arm leaves the frames as they are."] = True


@register(
    "ucb_drac",
    "UCB-DrAC",
    graph_depends_on=["arm"],
    reads=[Arms, IdentityArm],
    colour="#117733",
    has_arms=True,
)
class UcbDrac(Drac):
    window: Annotated[Count, "The latest returns of an arm that are averaged."] = 10
    c: Annotated[Weight, "The weight of exploration."] = 2.0

    @classmethod
    def plan_method(cls, s: "Reader", name: str, key: str) -> tuple[Component, tuple[Component, ...]]:
        return s.method_component(name), plan_arms(s, name, key, s.get("ucb_drac.identity_arm"))

    def setup(self) -> None:
        names = [arm.name for arm in self.context.augmentations]
        self.arm = names.index("identity") if "identity" in names else 0
        self.bandit = Ucb(len(names), self.window, self.arm, self.c)

    def before_update(self) -> None:
        self.arm = self.bandit.play(self.context.mean_return)

    def augment(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.context.augmentations[self.arm](frames, rng)

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        if self.context.augmentations[self.arm].name == "identity":
            return Method.loss(self, batch)
        return super().loss(batch)

    def after_update(self) -> dict[str, Any]:
        return {"arm": self.context.augmentations[self.arm].name}
