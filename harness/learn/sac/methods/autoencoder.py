"""SAC-AE: no augmentation, and a decoder that rebuilds frames from the critic's features."""

from typing import Annotated

from harness.lazy import Tensor
from harness.learn.entries import register
from harness.learn.off_policy.method import Batch
from harness.learn.sac.method import SacMethod
from harness.learn.sac.methods.presets import SAC_AE, sac_defaults
from harness.settings.values import Rate, Weight

BINS = 32  # of the decoder's target


@register(
    "sac_ae",
    "SAC-AE",
    defaults=SAC_AE | sac_defaults(replay=1_000_000, first_updates=1000),
    graph_depends_on=(),
    colour="#56B4E9",
)
class SacAe(SacMethod):
    augments = False
    lr: Annotated[Rate, "The learning rate of reconstruction, for the encoder and the decoder."] = 1e-3
    feature_decay: Annotated[Weight, "The weight of half the features' squared norm."] = 1e-6
    weight_decay: Annotated[Weight, "The L2 decay of the decoder's weights."] = 1e-7

    def setup(self) -> None:
        from harness.learn.sac.networks import Decoder

        self.decoder = Decoder(self.critic.features, self.critic.shape, self.context.backend)

    def setup_training(self) -> None:
        self.encoder_adam = self.context.adam(self.critic.encoder_parameters(), self.lr)
        self.decoder_adam = self.context.adam(self.decoder.parameters(), self.lr, self.weight_decay)

    def reconstruction_loss(self, batch: Batch) -> Tensor:
        features = self.critic.encode(batch.obs)
        target = (batch.obs // (256 // BINS) + batch.rng.fine_uniform(batch.obs.shape[1:])) / BINS - 0.5
        self.log("reconstruction_loss", error := ((self.decoder(features) - target) ** 2).mean((1, 2, 3)))
        return error + self.feature_decay * (features**2).sum(1) / 2

    def auxiliary_update(self, batch: Batch) -> None:
        self.descend(self.reconstruction_loss, batch, self.encoder_adam, self.decoder_adam)
