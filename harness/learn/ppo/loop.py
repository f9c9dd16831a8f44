"""The PPO loop. Every method on PPO runs on it, through the hooks of `Method`."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.benchmarks import GAMES
from harness.errors import StageError
from harness.learn.agent import build_agent, trained_parameters
from harness.learn.method import Spaces
from harness.learn.ppo.method import COLUMNS, Batch, Method, standardised
from harness.learn.ppo.player import Played, Player
from harness.learn.ppo.returns import RewardNormaliser, generalised_advantages
from harness.learn.ppo.spec import PpoSpec
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.diagnostics import rounded
from harness.learn.runtime.optimiser import Adam, Flat, clip_norm
from harness.learn.runtime.rng import Rng, host_rng, random_key
from harness.stages.runs import Stage
from harness.store import Store

RETURNS, ADVANTAGES = COLUMNS.index("returns"), COLUMNS.index("advantages")


def _explained_variance(table: np.ndarray) -> float:
    """The share of the returns' variance that the values explain. An advantage is their difference."""
    spread = float(table[:, RETURNS].var())
    return 1 - float(table[:, ADVANTAGES].var()) / spread if spread else math.nan


def _sizes(parameters: dict[str, Tensor]) -> dict[str, int]:
    return {name: parameter.numel() for name, parameter in parameters.items()}


class PpoLearner:
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.stage, self.backend, self.position = stage, backend, stage.begin
        self.spec: PpoSpec = stage.agent_spec
        self.settings, self.size, benchmark = self.spec.ppo, self.spec.rollout_steps, GAMES[self.spec.game]
        ppo = self.settings
        self.agent: Method = build_agent(stage, store, backend, Spaces(benchmark.frame, benchmark.actions))
        self.context = context = self.agent.context
        parameters = trained_parameters(self.agent, context.net)
        context.flat, self.sizes = Flat(parameters.values()), _sizes(parameters)
        self.adam = Adam(context.flat, ppo.lr, eps=self.agent.adam_eps)
        self.normaliser = RewardNormaliser(ppo.num_envs, ppo.reward_gamma)
        self.episode_returns, self.episode_lengths = np.zeros((2, ppo.num_envs))

        # The last few rollouts. In place of their frames, a checkpoint holds the actions that redraw them.
        shape = (self.agent.rollouts_kept, ppo.rollout, ppo.num_envs, *benchmark.frame)
        self.frames = torch.empty(shape, dtype=torch.uint8, device=backend.device)
        context.frames = self.frames.view(-1, *benchmark.frame)
        context.table = torch.zeros(len(context.frames), len(COLUMNS), device=backend.device)
        self.kept_from: list[bytes] = []
        self.kept_actions: list[Tensor] = []

        self.frame_key, self.first_row = backend.scalar(0), backend.scalar(0)
        self.env_keys = torch.arange(ppo.num_envs, device=backend.device)
        self.player = Player(self._policy, benchmark, ppo.num_envs, backend, self.agent.graph_key)
        self.envs = self.player.enter(
            self.spec.world, ppo.num_envs, random_key(stage.seed, "levels", stage.begin)
        )
        self.learn = backend.graphed(self._learn, self.agent.graph_key)
        self.agent.setup_training()

    def advance(self, until: int) -> dict[str, Any]:
        """One rollout and its update."""
        ppo, seed, step = self.settings, self.stage.seed, self.position
        slot = len(self.kept_actions)
        if slot == 0 and len(self.frames) > 1:
            self.kept_from = self.envs.state()
        self.frame_key.fill_(random_key(seed, "frame", step))
        self.env_keys.copy_(
            self.backend.tensor(random_key(seed, "environment", step) + np.arange(ppo.num_envs))
        )
        self.first_row.fill_(slot * self.size)
        self.context.step = step

        self.agent.before_rollout()
        played = self.player.play(self.frames[slot], host_rng(seed, "act", step))
        table = self._tabulate(played)
        self.context.mean_return = float(table[:, RETURNS].mean())
        self.context.stored = (slot + 1) * self.size
        rows = self.context.table.split(self.size)[slot].copy_(self.backend.tensor(table))
        self.agent.before_update()

        shuffle, losses = host_rng(seed, "shuffle", step), []
        for _ in range(ppo.epochs):
            for index in self.backend.tensor(self.agent.order_steps(shuffle)).tensor_split(ppo.minibatches):
                losses.append(self.learn(index, rows[index]))
        # While a GPU updates.
        played_metrics = self._episodes(played) | rounded({"explained_variance": _explained_variance(table)})
        loss = torch.stack(losses).mean().item()
        metrics = self.context.diagnostics.take() | {"loss": loss, **played_metrics}
        metrics |= self.agent.after_update() or {}

        self.kept_actions.append(torch.from_numpy(played.actions.astype(np.uint8)))
        if len(self.kept_actions) == len(self.frames):
            self.kept_from, self.kept_actions = [], []
        self.position += self.size
        return metrics

    def _policy(self, frames: Tensor) -> Tensor:
        def look(frames: Tensor, keys: Tensor) -> Tensor:
            return self.agent.net.packed(self.agent.observe(frames, Rng(keys)))

        return self.backend.infer(look, frames, self.env_keys)

    def _tabulate(self, played: Played) -> np.ndarray:
        """A row of COLUMNS for each step."""
        last_value = self.player.look()[:, -1]
        values = np.concatenate([played.outputs[..., -1], last_value[None]])
        rewards, ppo = self.normaliser(played.rewards, played.ended), self.settings
        advantages = generalised_advantages(rewards, values, played.ended, ppo.gamma, ppo.gae_lambda)
        log_probs = np.take_along_axis(played.outputs, played.actions[..., None], 2)[..., 0]
        columns = [played.actions, log_probs, values[:-1], advantages + values[:-1], advantages]
        return np.stack(columns, -1, dtype=np.float32).reshape(self.size, -1)

    def _learn(self, index: Tensor, rows: Tensor) -> Tensor:
        advantages = rows[:, ADVANTAGES]
        if self.agent.standardises_minibatches:
            advantages = standardised(advantages)
        size, log = None if self.agent.whole_minibatch else 32, self.context.diagnostics
        gradients, loss = self.backend.gradients(
            self._loss, self.adam.parameters, index, rows, advantages, size=size, log=log
        )
        self.adam.step(clip_norm(self.agent.combine(*gradients), self.settings.max_grad_norm, log))
        return loss

    def _loss(self, index: Tensor, rows: Tensor, advantages: Tensor) -> Tensor | tuple[Tensor, ...]:
        actions, log_probs, values, returns, _ = rows.unbind(1)
        frames = self.context.frames.index_select(0, self.first_row + index)
        keys = self.frame_key + index, self.env_keys[index % self.settings.num_envs]
        return self.agent.loss(Batch(frames, actions.long(), log_probs, values, returns, advantages, *keys))

    def _episodes(self, played: Played) -> dict[str, float]:
        returns: list[float] = []
        lengths: list[float] = []
        for rewards, ended in zip(played.rewards, played.ended, strict=True):
            self.episode_returns += rewards
            self.episode_lengths += 1
            returns += self.episode_returns[ended].tolist()
            lengths += self.episode_lengths[ended].tolist()
            self.episode_returns[ended] = self.episode_lengths[ended] = 0
        if not returns:
            return {}
        length = rounded({"episode_length": float(np.mean(lengths))})
        return {"episodes": len(returns), "return": float(np.mean(returns)), **length}

    def state(self) -> dict[str, Any]:
        return {
            "adam": self.adam.state_dict(),
            "method": self.agent.state_dict(),
            "envs": self.envs.state(),
            "reward_moments": self.normaliser.moments,
            "discounted_returns": self.normaliser.returns.tolist(),
            "episode_returns": self.episode_returns.tolist(),
            "episode_lengths": self.episode_lengths.tolist(),
            "sizes": self.sizes,
            "table": self.context.table[: len(self.kept_actions) * self.size],
            "kept_from": self.kept_from,
            "kept_actions": self.kept_actions,
        }

    def fork(self, saved: dict[str, Any]) -> None:
        """Take over from another stage. Its environments carry on too, if they are of the same kind."""
        try:
            self.agent.net.load_state_dict(saved["weights"])
        except RuntimeError:
            raise StageError("a run cannot switch between methods that have different networks") from None
        # Release 0.1 saved no sizes, and trained the whole network and nothing else.
        self.adam.take_over(saved["adam"], saved.get("sizes") or _sizes(saved["weights"]), self.sizes)
        self.normaliser.moments = saved["reward_moments"]
        source = self.stage.source.agent_spec if saved["position"] == self.stage.begin else self.spec
        if source.world == self.spec.world and len(saved["envs"]) == self.envs.count:
            self.envs.restore(saved["envs"])
            self.normaliser.returns = np.array(saved["discounted_returns"])
            self.episode_returns = np.array(saved["episode_returns"])
            self.episode_lengths[:] = saved.get("episode_lengths", math.nan)  # release 0.1 kept none

    def resume(self, saved: dict[str, Any]) -> None:
        self.kept_from, self.kept_actions = saved["kept_from"], saved["kept_actions"]
        self.envs.restore(self.kept_from)
        for frames, actions in zip(self.frames, self.kept_actions, strict=False):
            for row, action in zip(frames, actions.numpy(), strict=True):
                row.copy_(torch.from_numpy(self.envs.frames))
                self.envs.step(action)
        if "table" in saved:  # release 0.1 kept none, and its methods read none
            self.context.table[: len(saved["table"])] = saved["table"]
        self.fork(saved)
        self.agent.load_state_dict(saved["method"])
        self.position = saved["position"]

    def close(self) -> None:
        self.envs.close()
