"""A method on PPO: plain PPO, with hooks that a subclass overrides."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.benchmarks.base import Interface
from harness.lazy import Tensor, np, torch
from harness.learn.entries import register
from harness.learn.method import BaseContext, BaseMethod, Spaces
from harness.learn.ppo import spec
from harness.learn.ppo.spec import Cost, Distance, Ppo, PpoSpec, Start
from harness.learn.runtime import diagnostics
from harness.learn.runtime.rng import Rng, host_rng, random_key
from harness.stages.runs import Segment, Stage
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.networks.encoders import MakeEncoder
    from harness.learn.ppo.network import Output
    from harness.learn.runtime.optimiser import Flat
    from harness.plan.reader import Reader

COLUMNS = ("actions", "log_probs", "values", "returns", "advantages")  # of `Context.table`


@dataclass
class Batch:
    """Some steps, as they were when the agent acted."""

    frames: Tensor
    actions: Tensor
    log_probs: Tensor  # of those actions
    values: Tensor
    returns: Tensor  # the value's targets
    advantages: Tensor  # in `loss`, standardised over the whole minibatch
    frame_keys: Tensor
    env_keys: Tensor

    @cached_property
    def rng(self) -> Rng:
        """Gives each frame its own draws, which are the same in every epoch."""
        return Rng(self.frame_keys)


@dataclass
class Context(BaseContext):
    ppo: Ppo
    mean_return: float = 0.0  # of the present rollout's value targets, once it is played
    # The loop fills these in after `setup`.
    flat: "Flat" = field(init=False)  # the parameters that it trains
    frames: Tensor = field(
        init=False
    )  # of the last `rollouts_kept` rollouts, which overwrite each other in turn
    table: Tensor = field(init=False)  # a row of COLUMNS for each of those frames
    stored: int = field(init=False)  # how many of them the present turn has filled

    def minibatches(self, size: int, epoch: int = 0) -> Iterator[Batch]:
        """One shuffled pass over the stored steps."""
        order = host_rng(self.seed, "minibatches", self.step, epoch).permutation(self.stored)
        for index in self.backend.tensor(order).split(size):
            self.backend.check()
            actions, *others = self.table[index].unbind(1)
            keys = random_key(self.seed, "stored frame", self.step) + index
            yield Batch(self.frames[index], actions.long(), *others, keys, keys)  # type: ignore[call-arg]


def standardised(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


def kl_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(1)


class Method(BaseMethod):
    _interface, _sections = Interface.BATCHED, (Ppo, Start, Distance)
    _needs_augmentation = True
    rollouts_kept = 1
    standardises_minibatches = True  # whether the loop does that to each one's advantages
    adam_eps = 1e-5
    context: Context

    def before_rollout(self) -> None:
        pass

    def before_update(self) -> None:
        pass

    def order_steps(self, rng: "np.random.Generator") -> "np.ndarray":
        """The order of a rollout's steps in one epoch, which the loop cuts into minibatches."""
        return rng.permutation(self.context.ppo.num_envs * self.context.ppo.rollout)

    def value_error(self, values: Tensor, old_values: Tensor, returns: Tensor) -> Tensor:
        clipped = old_values + (values - old_values).clamp(-self.context.ppo.clip, self.context.ppo.clip)
        return torch.maximum((values - returns) ** 2, (clipped - returns) ** 2) / 2

    def loss(self, batch: Batch) -> Tensor | tuple[Tensor, ...]:
        """The loss of each row. Several losses are differentiated apart and passed to `combine`."""
        return self.ppo_loss(batch, self.net(self.observe(batch.frames, Rng(batch.env_keys))))

    def ppo_loss(self, batch: Batch, output: "Output") -> Tensor:
        ppo = self.context.ppo
        log_ratio = output.log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs
        ratio = log_ratio.exp()
        gain = torch.minimum(
            ratio * batch.advantages, ratio.clamp(1 - ppo.clip, 1 + ppo.clip) * batch.advantages
        )
        error = self.value_error(output.value, batch.values, batch.returns)
        entropy = -(output.log_probs.exp() * output.log_probs).sum(1)
        with torch.no_grad():
            change = ratio - 1
            diagnostics.log("policy_loss", -gain)
            diagnostics.log("value_loss", error)
            diagnostics.log("entropy", entropy)
            diagnostics.log("approx_kl", change - log_ratio)
            diagnostics.log("clip_fraction", change.abs() > ppo.clip)
        return ppo.value_weight * error - gain - ppo.entropy_weight * entropy

    def combine(self, *gradients: Tensor) -> Tensor:
        return sum(gradients[1:], gradients[0])

    def evaluate(self, frames: Tensor, rng: Rng, **options: Any) -> "Output":
        """The trained agent, as evaluation and distillation see it. `options` come from `plan_policy`."""
        return self.net(self.observe(frames, rng))

    @classmethod
    def make_context(cls, stage: Stage, encoder: "MakeEncoder", spaces: Spaces, **common: Any) -> Context:
        from harness.learn.ppo.network import ActorCritic

        backend, seed = (
            common["backend"],
            stage.seed if stage.spec is stage.agent_spec else (stage.seed, "student"),
        )
        net = ActorCritic(
            encoder(spaces.shape, backend), spaces.actions, backend, seed, not stage.is_evaluation
        )
        return Context(net.to(backend.device), ppo=stage.agent_spec.ppo, **common)

    # The rest is called while planning.

    @classmethod
    def plan_segments(cls, s: "Reader") -> list[Segment]:
        return spec.segments(s, s.method)

    @classmethod
    def plan_mode(cls, s: "Reader") -> str:
        """The mode in which it trains."""
        return s.get("mode")

    @classmethod
    def plan_window(cls, s: "Reader", rollout_steps: int, until: int) -> tuple[int, int]:
        """The steps between which it is at work. Outside them, the run is plain PPO."""
        return 0, until

    @classmethod
    def plan_method(cls, s: "Reader", name: str, key: str) -> tuple[Component, tuple[Component, ...]]:
        """Itself and its augmentations, as a stage's spec holds them. The setting `key` names those."""
        return s.method_component(name), s.augmentations(key, name) if cls.augments else ()

    @classmethod
    def plan_policy(cls, s: "Reader", trained: PpoSpec) -> dict[str, Any] | None:
        return None

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(rollouts_kept=cls.rollouts_kept)


@register("ppo", "PPO", graph_depends_on=(), colour="#000000")
class PlainPpo(Method):
    augments = False


@register("oracle", "Oracle", trains_as="ppo", colour="#999999", is_rival=False)
class Oracle(Method):
    """PPO on the test backgrounds."""

    augments = False

    @classmethod
    def plan_mode(cls, s: "Reader") -> str:
        if (mode := s.get("mode")).endswith("-test"):
            return mode
        if mode not in ("easy", "easybg"):
            raise s.error("mode", f"the Oracle is defined for easy and easybg, not for {mode}")
        return f"{mode}-test"
