"""The PPO loop. Every Procgen method runs on it, through the hooks of `Method`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness import games
from harness.envs.procgen import FRAME
from harness.learn import components, methods
from harness.learn.backend import Backend
from harness.learn.impala import Impala
from harness.learn.methods.base import Batch, Context, Method
from harness.learn.optimiser import Adam, Flat, clip_norm
from harness.learn.player import Played, Player
from harness.learn.returns import RewardNormaliser, generalised_advantages
from harness.learn.rng import Rng, host_rng, stream
from harness.plan.stages import Stage
from harness.store import Store
from harness.sweep.settings import Ppo


class PpoLearner:
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.stage, self.backend, self.position = stage, backend, stage.begin
        self.settings = ppo = Ppo.model_construct(**stage.spec["ppo"])
        self.size = ppo.num_envs * ppo.rollout
        self.net = Impala(backend, stage.seed)
        flat = Flat(self.net.parameters())
        self.adam = Adam(flat, ppo.lr, eps=1e-5)
        self.normaliser = RewardNormaliser(ppo.num_envs, ppo.reward_gamma)
        self.episode_returns = np.zeros(ppo.num_envs)

        augmentations = components.load_augmentations(stage.spec["augmentations"], store, backend)
        self.context = Context(self.net, flat, backend, ppo, augmentations, stage.seed, stage.begin)
        chosen = stage.spec["method"]
        self.method: Method = components.find(chosen, methods.BUILT_IN, store)(
            self.context, chosen["settings"]
        )

        # The frames of the last few rollouts. A checkpoint holds the actions that redraw them.
        shape = (self.method.rollouts_kept, ppo.rollout, ppo.num_envs, *FRAME)
        self.frames = torch.empty(shape, dtype=torch.uint8, device=backend.device)
        self.context.frames = self.frames.view(-1, *FRAME)
        self.kept_from: list[bytes] = []
        self.kept_actions: list[Tensor] = []

        self.frame_key, self.first_row = backend.scalar(0), backend.scalar(0)
        self.env_keys = torch.arange(ppo.num_envs, device=backend.device)
        self.player = Player(self._policy, ppo.num_envs, backend)
        world, env_seed = games.world(**stage.spec["world"]), stream(stage.seed, "levels", stage.begin)
        self.envs = self.player.enter(world, ppo.num_envs, env_seed)
        self.learn = backend.graphed(self._learn)

    def advance(self, until: int) -> dict[str, Any]:
        """One rollout and its update."""
        ppo, seed, step = self.settings, self.stage.seed, self.position
        slot = len(self.kept_actions)
        if slot == 0 and len(self.frames) > 1:
            self.kept_from = self.envs.state()
        self.frame_key.fill_(stream(seed, "frame", step))
        self.env_keys.copy_(self.backend.tensor(stream(seed, "environment", step) + np.arange(ppo.num_envs)))
        self.first_row.fill_(slot * self.size)
        self.context.step = step

        self.method.before_rollout()
        played = self.player.play(self.frames[slot], host_rng(seed, "act", step))
        table = self._tabulate(played)
        self.context.mean_return = float(table[:, 3].mean())
        self.method.before_update()

        rows, shuffle, losses = self.backend.tensor(table), host_rng(seed, "shuffle", step), []
        for _ in range(ppo.epochs):
            for index in self.backend.tensor(shuffle.permutation(self.size)).tensor_split(ppo.minibatches):
                losses.append(self.learn(index, rows[index]))
        episodes = self._episodes(played)  # while a GPU updates
        metrics = {"loss": torch.stack(losses).mean().item(), **episodes}
        metrics |= self.method.after_update() or {}

        self.kept_actions.append(torch.from_numpy(played.actions.astype(np.uint8)))
        if len(self.kept_actions) == len(self.frames):
            self.kept_from, self.kept_actions = [], []
        self.position += self.size
        return metrics

    def _policy(self, frames: Tensor) -> Tensor:
        def look(frames: Tensor, keys: Tensor) -> Tensor:
            return self.net.packed(self.method.observe(frames, Rng(keys)))

        return self.backend.infer(look, frames, self.env_keys)

    def _tabulate(self, played: Played) -> np.ndarray:
        """One row per step: action, its log-probability, value, return and advantage."""
        last_value = self.player.look()[:, -1]
        values = np.concatenate([played.outputs[..., -1], last_value[None]])
        rewards, ppo = self.normaliser(played.rewards, played.ended), self.settings
        advantages = generalised_advantages(rewards, values, played.ended, ppo.gamma, ppo.gae_lambda)
        log_probs = np.take_along_axis(played.outputs, played.actions[..., None], 2)[..., 0]
        columns = [played.actions, log_probs, values[:-1], advantages + values[:-1], advantages]
        return np.stack(columns, -1, dtype=np.float32).reshape(self.size, -1)

    def _learn(self, index: Tensor, rows: Tensor) -> Tensor:
        advantages = rows[:, 4]
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        size = None if self.method.whole_minibatch else 32
        gradients, loss = self.backend.gradients(
            self._loss, self.adam.parameters, index, rows, advantages, size=size
        )
        self.adam.step(clip_norm(self.method.combine(*gradients), self.settings.max_grad_norm))
        return loss

    def _loss(self, index: Tensor, rows: Tensor, advantages: Tensor) -> Tensor | tuple[Tensor, ...]:
        actions, log_probs, values, returns, _ = rows.unbind(1)
        frames = self.context.frames.index_select(0, self.first_row + index)
        keys = self.frame_key + index, self.env_keys[index % self.settings.num_envs]
        return self.method.loss(Batch(frames, actions.long(), log_probs, values, returns, advantages, *keys))

    def _episodes(self, played: Played) -> dict[str, float]:
        finished: list[float] = []
        for rewards, ended in zip(played.rewards, played.ended, strict=True):
            self.episode_returns += rewards
            finished += self.episode_returns[ended].tolist()
            self.episode_returns[ended] = 0
        return {"episodes": len(finished), "return": float(np.mean(finished))} if finished else {}

    def weights(self) -> dict[str, Tensor]:
        return self.net.state_dict()

    def state(self) -> dict[str, Any]:
        return {
            "adam": self.adam.state_dict(),
            "method": self.method.state_dict(),
            "envs": self.envs.state(),
            "reward_moments": self.normaliser.moments,
            "discounted_returns": self.normaliser.returns.tolist(),
            "episode_returns": self.episode_returns.tolist(),
            "kept_from": self.kept_from,
            "kept_actions": self.kept_actions,
        }

    def fork(self, saved: dict[str, Any]) -> None:
        """Take over from another stage. Its environments carry on too, if they are of the same kind."""
        self.net.load_state_dict(saved["weights"])
        self.adam.load_state_dict(saved["adam"])
        self.normaliser.moments = saved["reward_moments"]
        source = self.stage.source.spec if saved["position"] == self.stage.begin else self.stage.spec
        if source["world"] == self.stage.spec["world"] and len(saved["envs"]) == self.envs.count:
            self.envs.restore(saved["envs"])
            self.normaliser.returns = np.array(saved["discounted_returns"])
            self.episode_returns = np.array(saved["episode_returns"])

    def resume(self, saved: dict[str, Any]) -> None:
        self.kept_from, self.kept_actions = saved["kept_from"], saved["kept_actions"]
        self.envs.restore(self.kept_from)
        for frames, actions in zip(self.frames, self.kept_actions, strict=False):
            for row, action in zip(frames, actions.numpy(), strict=True):
                row.copy_(torch.from_numpy(self.envs.frames))
                self.envs.step(action)
        self.fork(saved)
        self.method.load_state_dict(saved["method"])
        self.position = saved["position"]

    def close(self) -> None:
        self.envs.close()
