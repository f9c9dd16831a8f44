"""SVEA: the critic learns one target on a shifted observation and on a strongly augmented copy of it."""

from typing import Annotated

from harness.lazy import Tensor, torch
from harness.learn.augment.functions import Pad, shift
from harness.learn.entries import register
from harness.learn.off_policy.method import Batch
from harness.learn.runtime.rng import Rng
from harness.learn.sac.method import SacMethod
from harness.learn.sac.methods.presets import ONE_VIEW, SAC_AE, sac_defaults
from harness.settings.values import Chance

_NETWORK = sac_defaults(encoder="svea", features=100, action_repeat=4, first_updates=1000, replay=500_000)


@register(
    "svea",
    "SVEA",
    defaults={"augmentation": ("sigmoid_conv",)} | ONE_VIEW | SAC_AE | _NETWORK,
    game_defaults={
        "finger_spin": sac_defaults(action_repeat=2),
        "cartpole_swingup": sac_defaults(action_repeat=8),
    },
    graph_depends_on=(),
    colour="#009E73",
)
class Svea(SacMethod):
    """The run's augmentation is the strong one. The target and the actor see only the shift."""

    _ignores = ("m",)
    pad: Pad = 4
    strong_share: Annotated[Chance, "The weight of the strong view in the critic's loss."] = 0.5

    def views(self, obs: Tensor, rng: Rng, count: int = 1) -> Tensor:
        return torch.cat([self.observe(shift(obs, rng, self.pad), rng) for _ in range(count)])

    def both_views(self, batch: Batch) -> Tensor:
        obs = self.views(batch.obs, batch.rng)
        return torch.cat([obs, self.augment(obs, batch.rng)])

    def squared_errors(self, batch: Batch, hidden: Tensor) -> Tensor:
        """`hidden` is the convolutions' output on both views."""
        q_values = self.critic.head(hidden, batch.actions.repeat(2, 1)).view(2, -1, 2)
        self.log("q_values", q_values)
        weak, strong = ((q_values - self.target_values(batch)[:, None]) ** 2).sum(2)
        return (1 - self.strong_share) * weak + self.strong_share * strong

    def critic_loss(self, batch: Batch) -> Tensor:
        return self.squared_errors(batch, self.critic.convs(self.both_views(batch)))
