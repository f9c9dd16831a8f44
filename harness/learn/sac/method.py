"""A method on SAC: DrQ's losses, which a subclass overrides. With one view they are plain SAC's."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from harness.benchmarks.base import Interface
from harness.lazy import Tensor, np, torch
from harness.learn.method import Spaces
from harness.learn.off_policy.method import Batch, OffPolicyContext, OffPolicyMethod
from harness.learn.runtime import diagnostics
from harness.learn.runtime.rng import Rng
from harness.learn.sac import spec
from harness.learn.sac.spec import Sac, Views
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.networks.encoders import MakeEncoder
    from harness.learn.runtime.optimiser import Adam, Flat
    from harness.learn.sac.networks import Critic
    from harness.plan.reader import Reader


@dataclass
class Context(OffPolicyContext):
    """`net` is the actor. It shares its encoder with the critic, which alone trains that."""

    critic: "Critic"
    sac: Sac
    views: Views
    # The loop fills these in after `setup`.
    target: "Critic" = field(init=False)
    log_alpha: Tensor = field(init=False)
    flat: "Flat" = field(init=False)  # what the critic's optimiser trains

    def adam(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> "Adam":
        """A second optimiser, for `critic.encoder_parameters()` or for one of the method's modules."""
        from harness.learn.runtime.optimiser import Adam

        return Adam(self.flat.part(parameters), lr, weight_decay=weight_decay)


class SacMethod(OffPolicyMethod):
    _interface, _sections = Interface.CONTINUOUS, (Sac, Views)
    _ignores: ClassVar[tuple[str, ...]] = ()  # the settings of sac and drq that its losses do not use
    has_target_convs = True  # if not, the target critic reads the online convolutions' output
    learns_noise = True  # if not, the actor gives a mean action alone
    context: Context

    @property
    def critic(self) -> "Critic":
        return self.context.critic

    def explore(self, outputs: "np.ndarray", noise: "np.ndarray") -> "np.ndarray":
        """The action to take in training, from the actor's outputs and standard normal noise."""
        mean, log_std = np.split(outputs, 2)
        return np.tanh(mean + np.exp(log_std) * noise)

    def sample(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions for the losses, and their log-densities."""
        return self.net.sample(outputs, noise)

    def auxiliary_update(self, batch: Batch) -> None:
        """After the critic, the actor and the target have moved. `descend` takes a step on another loss."""

    def target_values(self, batch: Batch) -> Tensor:
        """The critic's target for each transition, averaged over `drq.k` views of what follows."""
        context, count = self.context, self.context.views.k
        with torch.no_grad():
            next_obs = self.views(batch.next_obs, batch.rng, count)
            noise = torch.cat([batch.rng.normal(batch.actions.shape[1:]) for _ in range(count)])
            if self.has_target_convs:
                next_actions, log_density = self.sample(self.net(next_obs), noise)
                values = context.target(next_obs, next_actions)
            else:
                next_actions, log_density = self.sample(
                    self.net.head(hidden := self.net.convs(next_obs)), noise
                )
                values = context.target.head(hidden, next_actions)
            soft_values = values.amin(1) - context.log_alpha.exp() * log_density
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
        actions, log_density = self.sample(self.net.head(hidden), Rng(~batch.keys).normal((size,)))
        return self.soft_actor_loss(self.critic.head(hidden, actions).amin(1), log_density, size)

    def soft_actor_loss(self, values: Tensor, log_density: Tensor, size: int) -> Tensor:
        """`size` is that of an action."""
        alpha = self.context.log_alpha.exp()
        actor = alpha.detach() * log_density - values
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
