"""Rainbow with distributional values and prioritised replay, as Efficient Rainbow and as OTRainbow."""

import copy
from functools import partial
from typing import TYPE_CHECKING, Annotated

from harness.lazy import Tensor, np, torch
from harness.learn.dqn.method import DqnMethod
from harness.learn.entries import in_section, register
from harness.learn.off_policy.method import Batch
from harness.learn.runtime.rng import Rng, random_key
from harness.settings.values import Chance, Count, Weight

if TYPE_CHECKING:
    from harness.learn.off_policy.replay import Replay


_dqn = partial(in_section, "dqn")


@register(
    "der",
    "Eff. Rainbow",
    defaults=_dqn(encoder="der", n_step=20, epsilon=0.0, decay_agent_steps=1, eval_epsilon=0.001),
    section="rainbow",
    graph_depends_on=(),
    colour="#009E73",
)
class EfficientRainbow(DqnMethod):
    augments = False
    hidden: Annotated[Count, "Units in each stream's hidden layer."] = 256
    noise: Annotated[Weight, "The first scale of the noise on the weights, or 0 for none."] = 0.1
    dueling: Annotated[bool, "Whether values and advantages have a stream each."] = True
    double: Annotated[bool, "Whether the online network chooses the target's action."] = True
    target_period: Annotated[Count, "Steps between two copies into the target network."] = 2000
    priority_exponent: Annotated[Chance, "A transition's priority is its loss to this power."] = 0.5
    first_beta: Annotated[Chance, "The exponent of the importance weights at first."] = 0.4
    last_beta: Annotated[Chance, "That exponent after 100,000 steps."] = 1.0

    def setup(self) -> None:
        from harness.learn.dqn.network import DistributionalNetwork

        self.context.net = DistributionalNetwork(self.net, self.hidden, self.noise, self.dueling)

    def setup_training(self) -> None:
        self.target = copy.deepcopy(self.net).requires_grad_(False)
        self.priorities = torch.zeros(self.context.dqn.replay, dtype=torch.float64)
        self.weights = torch.ones(self.context.dqn.batch, device=self.context.backend.device)
        self.context.slice_size = 16  # so that two cores share a batch
        self.highest, self.known, self.chosen = 1.0, 0, list[int]()

    def before_step(self) -> None:
        """The agent acts and learns with the same noise."""
        self.net.draw_noise(self._rng("online"))
        self.target.draw_noise(self._rng("target"))

    def _rng(self, purpose: str) -> Rng:
        key = random_key(self.context.seed, purpose, self.context.agent_steps)
        return Rng(torch.full((1,), key, device=self.context.backend.device))

    def choose(self, replay: "Replay", available: int, rng: "np.random.Generator") -> "np.ndarray":
        """One transition from each equal slice of the priorities' sum. New ones get the highest priority."""
        priorities, size, end = self.priorities.numpy(), len(self.weights), replay.first + available
        priorities[np.arange(self.known, end) % len(priorities)], self.known = self.highest, end
        own = np.roll(priorities, -replay.first)[:available]
        sums = own.cumsum()
        offsets = sums.searchsorted((np.arange(size) + rng.random(size)) * sums[-1] / size)
        span = sorted([self.context.dqn.warmup_agent_steps, 100_000])
        beta = np.interp(self.context.agent_steps, span, [self.first_beta, self.last_beta])
        self.weights.copy_(self.context.backend.tensor((own[offsets] / own[offsets].min()) ** -beta))
        self.chosen = ((replay.first + offsets) % len(priorities)).tolist()
        return offsets

    def target_distributions(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            next_obs, support = self.views(batch.next_obs, batch.rng), self.net.support
            chances = self.target.log_chances(next_obs).exp()
            chooser = self.net.log_chances(next_obs).exp() if self.double else chances
            best = chances.take_along_dim((chooser @ support).argmax(1).view(-1, 1, 1), 1)
            moved = (batch.rewards[:, None] + batch.discounts[:, None] * support).clamp(
                support[0], support[-1]
            )
            # Each atom's chance is shared between the two atoms that it lands between.
            shares = (1 - (moved[..., None] - support).abs() / (support[1] - support[0])).clamp(min=0)
            return (best @ shares)[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        outputs = self.net.log_chances(self.views(batch.obs, batch.rng))
        log_chances = outputs.take_along_dim(batch.actions.long()[..., None], 1)[:, 0]
        batch.keep("losses", losses := -(self.target_distributions(batch) * log_chances).sum(1))
        self.log("td_loss", losses)
        self.log("q_values", log_chances.exp() @ self.net.support)
        return self.weights[batch.rows] * losses

    def after_update(self) -> None:
        new = self.context.kept["losses"].cpu().double().clamp(min=1e-10) ** self.priority_exponent
        self.priorities.numpy()[self.chosen], self.highest = new.numpy(), max(self.highest, new.max().item())
        if self.context.agent_steps % self.target_period == 0:
            self.target.load_state_dict(self.net.state_dict())


_OVERTRAINED = _dqn(encoder="dqn_padded", n_step=3, lr=6.25e-5, warmup_agent_steps=20_000, updates_per_step=8)
_OVERTRAINED |= _dqn(epsilon=0.01, decay_agent_steps=50_000, max_grad_norm=1e9)


@register(
    "otrainbow", "OTRainbow", defaults=_OVERTRAINED, section="rainbow", graph_depends_on=(), colour="#E69F00"
)
class OvertrainedRainbow(EfficientRainbow):
    hidden, noise, dueling, double, target_period = 512, 0.0, False, False, 500
    first_beta = last_beta = 0.5
