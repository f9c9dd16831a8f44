"""ExDA's schedule, and where its frames come from on PPO and on SAC."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from harness.benchmarks import GAMES
from harness.learn.agent import build_agent, load_agent_state
from harness.learn.augment.applying import Augmentation, load_augmentations
from harness.learn.distil.distiller import Distiller, Frames, policy_and_value_gap, policy_gap
from harness.learn.distil.spec import DistilSpec, PpoDistilSpec
from harness.learn.method import Spaces
from harness.learn.off_policy.replay import Replay
from harness.learn.ppo.player import Player
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.optimiser import Adam, Flat
from harness.learn.runtime.rng import Rng, host_rng, random_key
from harness.learn.sac.loop import open_task
from harness.learn.sac.networks import gaussian_gap
from harness.stages.runs import Stage
from harness.store import Store

BLOCK_EPOCHS = 3  # views are redrawn, and the learning rate falls, this often


class Student:
    """Its position counts updates."""

    def __init__(
        self,
        stage: Stage,
        store: Store,
        backend: Backend,
        spaces: Spaces,
        gap: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        self.stage, self.store, self.backend, self.position = stage, store, backend, 0
        self.spec = spec = cast(DistilSpec, stage.spec)
        self.agent = build_agent(stage, store, backend, spaces)
        self.adam = Adam(Flat(one for one in self.agent.net.parameters() if one.requires_grad), spec.lr)
        self.distiller = Distiller(backend, self._outputs, gap, self.adam, spec.batch, self.agent.graph_key)
        self.views: list[Augmentation | None] = [None] * spec.clean_term
        self.views += load_augmentations(spec.augmentations, store, backend)
        self._keys = torch.arange(max(spec.batch, 16_384), device=backend.device)  # enough for any batch

    def _outputs(self, frames: Tensor) -> Tensor:
        return self.outputs(frames, Rng(self._keys[: len(frames)]))

    def outputs(self, frames: Tensor, rng: Rng) -> Tensor:
        raise NotImplementedError

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        """The teacher's frames and its outputs on them. The network holds the teacher's weights."""
        raise NotImplementedError

    def fork(self, saved: dict[str, Any]) -> None:
        fresh = {name: tensor.clone() for name, tensor in self.agent.net.state_dict().items()}
        load_agent_state(self.agent, saved)
        self.distiller.teach(*self.gather(saved), self.views)
        if self.spec.reinit:
            self.agent.net.load_state_dict(fresh)

    def resume(self, saved: dict[str, Any]) -> None:
        self.agent.net.load_state_dict(saved["weights"])
        self.adam.load_state_dict(saved["adam"])
        self.position = saved["position"]

    def advance(self, until: int) -> dict[str, Any]:
        spec, seed = self.spec, self.stage.seed
        epoch, first = divmod(self.position, spec.epoch_updates)
        block, blocks = epoch // BLOCK_EPOCHS, -(-spec.epochs // BLOCK_EPOCHS)
        lr = spec.lr * (1 - block / blocks if spec.lr_schedule == "block_linear" else 1)
        self.adam.lr.fill_(lr)
        last = min(first + (1024 if self.backend.on_gpu else 64), spec.epoch_updates)
        loss = self.distiller.train(
            random_key(seed, "views", block), random_key(seed, "order", epoch), slice(first, last)
        )
        self.position += last - first
        return {"epoch": self.position / spec.epoch_updates, "lr": lr, "loss": loss.item()}

    def state(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict()}

    def close(self) -> None:
        pass


class PpoStudent(Student):
    """Learns from new rollouts of the teacher."""

    spec: PpoDistilSpec

    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.benchmark = benchmark = GAMES[stage.agent_spec.game]
        gap = policy_and_value_gap if cast(PpoDistilSpec, stage.spec).value_term else policy_gap
        super().__init__(stage, store, backend, Spaces(benchmark.frame, benchmark.actions), gap)

    def outputs(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.agent.evaluate(frames, rng).packed()

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        seed, backend, count = self.stage.seed, self.backend, self.spec.num_envs
        player = Player(partial(backend.infer, self._outputs), self.benchmark, count, backend)
        player.enter(self.spec.world, count, random_key(seed, "teacher's levels"))
        shape = torch.Size((self.spec.frames // count, count, *self.benchmark.frame))
        frames = torch.empty(shape, dtype=torch.uint8, device=backend.storage_device(shape.numel()))
        outputs = player.play(frames, host_rng(seed, "teacher acts")).outputs
        player.envs.close()
        return frames.flatten(0, 1), backend.tensor(outputs).flatten(0, 1)


class SacStudent(Student):
    """The actor, with its encoder, learns from the teacher's replay buffer."""

    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.env = open_task(stage.agent_spec, backend)
        self.env.close()
        super().__init__(
            stage, store, backend, Spaces(self.env.observation.shape, self.env.actions), gaussian_gap
        )

    def outputs(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.agent.net(self.agent.observe(frames, rng))

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        env, capacity = self.env, self.stage.agent_spec.sac.replay
        replay = Replay(capacity, env.frames[-1], env.stack, env.actions, self.backend)
        replay.load(self.store.stage(self.stage.source.name).path, teacher["replay"])
        return replay, self.distiller.predict(replay)
