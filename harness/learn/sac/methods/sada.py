"""SADA: SVEA on DrQ-v2's network, with an actor that also learns from the strong view."""

from harness.lazy import Tensor, torch
from harness.learn.entries import register
from harness.learn.off_policy.method import Batch
from harness.learn.runtime.rng import Rng
from harness.learn.sac.methods.drqv2 import DRQV2
from harness.learn.sac.methods.presets import sac_defaults
from harness.learn.sac.methods.svea import Svea

_SAC = sac_defaults(lr=5e-4, alpha_lr=5e-4, alpha_beta1=0.9, features=50, first_updates=1, encoder_tau=0.01)
_SAC |= sac_defaults(conv_init="orthogonal")


@register(
    "sada",
    "SADA",
    defaults={"augmentation": ("geo_or_photo",)} | DRQV2 | _SAC,
    game_defaults={},
    graph_depends_on=(),
    colour="#882255",
)
class Sada(Svea):
    has_target_convs = False

    def critic_loss(self, batch: Batch) -> Tensor:
        hidden = self.critic.convs(self.both_views(batch))
        for name, part in zip(("weak", "strong"), hidden.chunk(2), strict=True):
            batch.keep(name, part)
        return self.squared_errors(batch, hidden) / 2  # the mean of the two Q functions' errors

    def actor_loss(self, batch: Batch) -> Tensor:
        """The policy acts on both views, and the critic judges both actions on the weak one."""
        weak, size = batch.kept("weak"), batch.actions.shape[1]
        noise = Rng(~batch.keys).normal((2, size)).transpose(0, 1).flatten(0, 1)
        actions, log_density = self.net.sample(self.net.head(torch.cat([weak, batch.kept("strong")])), noise)
        with torch.no_grad():
            features = self.critic.projection(weak).repeat(2, 1)
        values = self.critic.q_values(features, actions).amin(1)
        return self.soft_actor_loss(values, log_density, size).view(2, -1).mean(0)
