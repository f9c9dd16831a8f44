"""A method on SAC: DrQ's losses, which a subclass overrides. With one view they are plain SAC's."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from harness.benchmarks.base import Interface
from harness.lazy import Tensor, torch
from harness.learn.method import BaseContext, Spaces
from harness.learn.off_policy.method import Batch, OffPolicyMethod
from harness.learn.runtime import diagnostics
from harness.learn.runtime.rng import Rng
from harness.learn.sac import spec
from harness.learn.sac.spec import Sac, Views
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.networks.encoders import MakeEncoder
    from harness.learn.sac.networks import Critic
    from harness.plan.reader import Reader


@dataclass
class Context(BaseContext):
    """`net` is the actor. It shares its encoder with the critic, which alone trains that."""

    critic: "Critic"
    sac: Sac
    views: Views
    # The loop fills these in after `setup`.
    target: "Critic" = field(init=False)
    log_alpha: Tensor = field(init=False)


class SacMethod(OffPolicyMethod):
    _interface, _sections = Interface.CONTINUOUS, (Sac, Views)
    context: Context

    @property
    def critic(self) -> "Critic":
        return self.context.critic

    def target_values(self, batch: Batch) -> Tensor:
        """The critic's target for each transition, averaged over `drq.k` views of what follows."""
        context, count = self.context, self.context.views.k
        with torch.no_grad():
            next_obs = self.views(batch.next_obs, batch.rng, count)
            noise = torch.cat([batch.rng.normal(batch.actions.shape[1:]) for _ in range(count)])
            next_actions, log_density = self.net.sample(self.net(next_obs), noise)
            soft_values = (
                context.target(next_obs, next_actions).amin(1) - context.log_alpha.exp() * log_density
            )
            return batch.rewards + batch.discounts * soft_values.view(count, -1).mean(0)

    def critic_loss(self, batch: Batch) -> Tensor:
        """The loss of each transition: both Q functions' squared errors, averaged over `drq.m` views."""
        count = self.context.views.m
        obs = self.views(batch.obs, batch.rng, count)
        targets = self.target_values(batch)
        q_values = self.critic(obs, batch.actions.repeat(count, 1)).view(count, -1, 2)
        diagnostics.log("q_values", q_values)
        return ((q_values - targets[:, None]) ** 2).sum(2).mean(0)

    def actor_loss(self, batch: Batch) -> Tensor:
        """The losses of the actor and of the temperature, on the first of the critic's views."""
        with torch.no_grad():
            hidden = self.net.convs(self.views(batch.obs, batch.rng))
        size = batch.actions.shape[1]
        actions, log_density = self.net.sample(self.net.head(hidden), Rng(~batch.keys).normal((size,)))
        alpha = self.context.log_alpha.exp()
        actor = alpha.detach() * log_density - self.critic.head(hidden, actions).amin(1)
        temperature = alpha * (size - log_density).detach()
        diagnostics.log("actor_loss", actor)
        diagnostics.log("alpha_loss", temperature)
        diagnostics.log("alpha", alpha)
        diagnostics.log("entropy", -log_density.detach())
        return actor + temperature

    @classmethod
    def make_context(cls, stage: Stage, encoder: "MakeEncoder", spaces: Spaces, **common: Any) -> Context:
        from harness.learn.sac.networks import make_networks

        trained = stage.agent_spec
        actor, critic = make_networks(stage, encoder, spaces, common["backend"])
        return Context(actor, critic=critic, sac=trained.sac, views=Views(k=trained.k, m=trained.m), **common)

    @classmethod
    def plan_segments(cls, s: "Reader") -> list[Segment]:
        return [spec.segment(s, s.method)]

    @classmethod
    def plan_frames(cls, s: "Reader", key: str) -> tuple[int, tuple[Component, ...]]:
        """The side of the rendered frames, or 0 for states; and the augmentations, which `key` names."""
        return s.benchmark.frame[0], s.augmentations(key) if cls.augments else ()
