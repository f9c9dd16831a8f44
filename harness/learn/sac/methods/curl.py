"""CURL: RAD with crops, and a contrastive step on the critic's encoder."""

from typing import Annotated

from harness.lazy import Tensor, functional, torch
from harness.learn.entries import register
from harness.learn.off_policy.method import Batch
from harness.learn.runtime.rng import Rng
from harness.learn.sac.methods.presets import SacRad
from harness.settings.values import Rate


@register("curl", "CURL", graph_depends_on=(), colour="#CC79A7")
class Curl(SacRad):
    lr: Annotated[Rate, "The learning rate of the contrastive step."] = 1e-3

    def setup(self) -> None:
        self.similarity = torch.nn.Parameter(torch.rand(self.critic.features, self.critic.features))

    def setup_training(self) -> None:
        # In the authors' code two Adams step the encoder on the same gradient, which doubles its rate.
        self.encoder_adam = self.context.adam(self.critic.encoder_parameters(), 2 * self.lr)
        self.similarity_adam = self.context.adam([self.similarity], self.lr)

    def auxiliary_update(self, batch: Batch) -> None:
        def encode_another_crop(obs: Tensor, keys: Tensor) -> Tensor:
            return self.context.target.encode(self.views(obs, Rng(~keys)))

        # Every row is every other's negative, so all of these come before the batch is cut into slices.
        others = self.context.backend.infer(encode_another_crop, batch.obs, batch.keys, size=32)

        def loss(part: Batch) -> Tensor:
            logits = self.critic.encode(self.views(part.obs, part.rng)) @ (self.similarity @ others.T)
            self.log("curl_loss", losses := functional.cross_entropy(logits, part.rows, reduction="none"))
            return losses

        self.descend(loss, batch, self.encoder_adam, self.similarity_adam)
