"""A method on DQN, and the built-in ones: the n-step, double, dueling DQN of Atari 100k, and DrQ."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.benchmarks.base import Interface
from harness.lazy import Tensor, functional, torch
from harness.learn.dqn import spec
from harness.learn.dqn.spec import Dqn
from harness.learn.entries import register
from harness.learn.method import Spaces
from harness.learn.off_policy.method import Batch, OffPolicyContext, OffPolicyMethod
from harness.learn.runtime import diagnostics
from harness.stages.runs import Segment, Stage

if TYPE_CHECKING:
    from harness.learn.networks.encoders import MakeEncoder
    from harness.plan.reader import Reader


@dataclass
class Context(OffPolicyContext):
    dqn: Dqn


class DqnMethod(OffPolicyMethod):
    _interface, _sections = Interface.DISCRETE, (Dqn,)
    context: Context

    def target_values(self, batch: Batch) -> Tensor:
        # The target network is copied after every update, so it equals the online one here, and the double
        # estimate Q̄(s', argmax Q(s')) is the maximum.
        with torch.no_grad():
            return batch.rewards + batch.discounts * self.net(self.views(batch.next_obs, batch.rng)).amax(1)

    def loss(self, batch: Batch) -> Tensor:
        """The loss of each transition."""
        obs = self.views(batch.obs, batch.rng)
        targets = self.target_values(batch)
        q_values = self.net(obs).gather(1, batch.actions.long())[:, 0]
        errors = functional.huber_loss(q_values, targets, reduction="none")
        diagnostics.log("q_values", q_values)
        diagnostics.log("td_loss", errors)
        return errors

    @classmethod
    def make_context(cls, stage: Stage, encoder: "MakeEncoder", spaces: Spaces, **common: Any) -> Context:
        from harness.learn.dqn.network import QNetwork

        backend, seed = common["backend"], None if stage.is_evaluation else stage.seed
        net = QNetwork(encoder(spaces.shape, backend), spaces.actions, backend, seed)
        return Context(net, dqn=stage.agent_spec.dqn, **common)

    @classmethod
    def plan_segments(cls, s: "Reader") -> list[Segment]:
        return [spec.segment(s)]


@register("dqn", "Efficient DQN", graph_depends_on=(), colour="#000000")
class PlainDqn(DqnMethod):
    augments = False


@register("drq", "DrQ", defaults={"augmentation": ("shift", "intensity")}, trains_as="dqn", colour="#0072B2")
class DqnDrq(DqnMethod):
    pass
