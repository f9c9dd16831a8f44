"""Phasic policy gradient: separate networks for the policy and the value, and now and then a joint phase."""

from typing import TYPE_CHECKING, Annotated, Any

from harness.lazy import Tensor, np, torch
from harness.learn.entries import register
from harness.learn.ppo.method import COLUMNS, Method, kl_divergence, standardised
from harness.learn.ppo.spec import Cost
from harness.learn.runtime.rng import Rng, host_rng
from harness.settings.values import Count, Rate, Weight

if TYPE_CHECKING:
    from harness.learn.ppo.network import Output


@register(
    "ppg", "PPG", defaults={"ppo.epochs": 1, "ppo.max_grad_norm": 1e9}, graph_depends_on=(), colour="#44AA99"
)
class Ppg(Method):
    augments, standardises_minibatches, adam_eps = False, False, 1e-8
    interval: Annotated[Count, "Rollouts between two auxiliary phases, each of which uses them all."] = 32
    epochs: Annotated[Count, "Passes over those rollouts."] = 6
    trajectories: Annotated[Count, "Whole trajectories in each minibatch of that phase."] = 4
    lr: Annotated[Rate, "The learning rate of that phase, which has an Adam of its own."] = 5e-4
    clone_weight: Annotated[Weight, "The weight of the KL divergence from the policy before the phase."] = 1.0

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(2, 2 * settings["epochs"] + 2 / 3, settings["interval"])

    def setup(self) -> None:
        from harness.learn.ppo.network import TwoNetworks

        self.context.net, self.rollouts_kept = TwoNetworks(self.net), self.interval

    def setup_training(self) -> None:
        from harness.learn.runtime.optimiser import Adam

        backend = self.context.backend
        self.adam = Adam(self.context.flat, self.lr)
        self.auxiliary_step = backend.graphed(self._auxiliary_step)
        self.present_policy = backend.graphed(lambda index: backend.infer(self._log_probs, index, size=32))

    def evaluate(self, frames: Tensor, rng: Rng, **options: Any) -> "Output":
        return self.net.actor(frames)

    def value_error(self, values: Tensor, old_values: Tensor, returns: Tensor) -> Tensor:
        return (values - returns) ** 2

    def _steps_of(self, trajectories: "np.ndarray") -> "np.ndarray":
        """Their places among the stored steps. Trajectories are numbered rollout by rollout."""
        ppo = self.context.ppo
        rollouts, envs = np.divmod(trajectories[:, None], ppo.num_envs)
        return ((rollouts * ppo.rollout + np.arange(ppo.rollout)) * ppo.num_envs + envs).ravel()

    def order_steps(self, rng: "np.random.Generator") -> "np.ndarray":
        return self._steps_of(rng.permutation(self.context.ppo.num_envs))

    def before_update(self) -> None:
        context = self.context
        first = context.stored - context.ppo.num_envs * context.ppo.rollout
        advantages = context.table[first : context.stored, COLUMNS.index("advantages")]
        advantages.copy_(standardised(advantages))

    def _log_probs(self, index: Tensor) -> Tensor:
        return self.net.actor(self.context.frames.index_select(0, index)).log_probs

    def auxiliary_loss(self, index: Tensor, old_log_probs: Tensor) -> Tensor:
        frames, returns = self.context.frames.index_select(0, index), self.context.table[index]
        actor, returns = self.net.actor(frames), returns[:, COLUMNS.index("returns")]
        errors = ((actor.value - returns) ** 2 + (self.net.critic(frames).value - returns) ** 2) / 2
        self.log("ppg_kl", gap := kl_divergence(old_log_probs, actor.log_probs))
        return errors + self.clone_weight * gap

    def _auxiliary_step(self, index: Tensor, old_log_probs: Tensor) -> Tensor:
        [gradient], loss = self.context.backend.gradients(
            self.auxiliary_loss, self.adam.parameters, index, old_log_probs, log=self.context.diagnostics
        )
        self.adam.step(gradient)
        return loss

    def after_update(self) -> dict[str, Any] | None:
        context, losses = self.context, []
        if context.stored < len(context.frames):
            return None
        everything = torch.arange(context.stored, device=context.backend.device)
        old = torch.cat([self.present_policy(index) for index in everything.split(1024)])
        for epoch in range(self.epochs):
            rng = host_rng(context.seed, "trajectories", context.step, epoch)
            order = context.backend.tensor(
                self._steps_of(rng.permutation(context.stored // context.ppo.rollout))
            )
            for index in order.split(self.trajectories * context.ppo.rollout):
                losses.append(self.auxiliary_step(index, old[index]))
        return {"ppg_loss": torch.stack(losses).mean().item(), **context.diagnostics.take()}
