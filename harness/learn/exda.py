"""ExDA: distillation after reinforcement learning, on either benchmark."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from harness import games
from harness.envs.procgen import FRAME
from harness.learn import components
from harness.learn.backend import Backend
from harness.learn.distil import Distiller, Frames, policy_and_value_gap, policy_gap
from harness.learn.impala import Impala
from harness.learn.optimiser import Adam, Flat
from harness.learn.player import Player
from harness.learn.rng import host_rng, stream
from harness.plan.stages import Stage
from harness.store import Store

BLOCK_EPOCHS = 3  # views are redrawn, and the learning rate falls, this often


class Exda:
    """The schedule. A subclass supplies the network and the teacher's frames; its position counts updates."""

    net: nn.Module

    def __init__(
        self,
        stage: Stage,
        store: Store,
        backend: Backend,
        student: Callable[[Tensor], Tensor],
        gap: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        self.stage, self.store, self.backend, self.position = stage, store, backend, 0
        spec = stage.spec
        self.adam = Adam(Flat(self.net.parameters()), spec["lr"])
        self.distiller = Distiller(backend, student, gap, self.adam, spec["batch"])
        augmentations = components.load_augmentations(spec["augmentations"], store, backend)
        self.views: list[components.Augmentation | None] = (
            [None, *augmentations] if spec["clean_term"] else [*augmentations]
        )
        self.epoch_updates = -(-spec["frames"] * len(self.views) // spec["batch"])

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        """The teacher's frames and its outputs on them. The network holds the teacher's weights."""
        raise NotImplementedError

    def fork(self, saved: dict[str, Any]) -> None:
        fresh = {name: tensor.clone() for name, tensor in self.net.state_dict().items()}
        self.net.load_state_dict(saved["weights"])
        self.distiller.teach(*self.gather(saved), self.views)
        if self.stage.spec["reinit"]:
            self.net.load_state_dict(fresh)

    def resume(self, saved: dict[str, Any]) -> None:
        self.net.load_state_dict(saved["weights"])
        self.adam.load_state_dict(saved["adam"])
        self.position = saved["position"]

    def advance(self, until: int) -> dict[str, Any]:
        spec, seed = self.stage.spec, self.stage.seed
        epoch, first = divmod(self.position, self.epoch_updates)
        block, blocks = epoch // BLOCK_EPOCHS, -(-spec["epochs"] // BLOCK_EPOCHS)
        lr = spec["lr"] * (1 - block / blocks if spec["lr_schedule"] == "block_linear" else 1)
        self.adam.lr.fill_(lr)
        last = min(first + (1024 if self.backend.on_gpu else 64), self.epoch_updates)
        loss = self.distiller.train(
            stream(seed, "views", block), stream(seed, "order", epoch), slice(first, last)
        )
        self.position += last - first
        return {"epoch": self.position / self.epoch_updates, "lr": lr, "loss": loss.item()}

    def weights(self) -> dict[str, Tensor]:
        return self.net.state_dict()

    def state(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict()}

    def close(self) -> None:
        pass


class ProcgenExda(Exda):
    net: Impala

    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.net = Impala(backend, (stage.seed, "student"))
        gap = policy_and_value_gap if stage.spec["value_term"] else policy_gap
        super().__init__(stage, store, backend, self.net.packed, gap)

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        spec, seed, backend = self.stage.spec, self.stage.seed, self.backend
        count, world = spec["num_envs"], games.world(**spec["world"])
        player = Player(partial(backend.infer, self.net.packed), count, backend)
        player.enter(world, count, stream(seed, "teacher's levels"))
        shape = torch.Size((spec["frames"] // count, count, *FRAME))
        frames = torch.empty(shape, dtype=torch.uint8, device=backend.holder(shape.numel()))
        outputs = player.play(frames, host_rng(seed, "teacher acts")).outputs
        player.envs.close()
        return frames.flatten(0, 1), backend.tensor(outputs).flatten(0, 1)
