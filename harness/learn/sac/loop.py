"""SAC's update, and the evaluation of its actor."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.benchmarks import GAMES
from harness.benchmarks.stacked import StackedEnv
from harness.errors import StageError
from harness.learn.agent import trained_parameters
from harness.learn.off_policy.evaluator import EpisodeEvaluator
from harness.learn.off_policy.loop import OffPolicyLearner
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.optimiser import Adam, Flat
from harness.learn.sac.spec import SacSpec
from harness.settings.data import stored_files
from harness.stages.runs import Stage
from harness.store import Store

INITIAL_ALPHA = 0.1


def open_task(spec: SacSpec, backend: Backend, **split: Any) -> StackedEnv:
    env = GAMES[spec.game].open(
        spec.game, repeat=spec.repeat, side=spec.render, cuda_index=backend.device.index, **split
    )
    env.reset(0)
    return env


class SacLearner(OffPolicyLearner):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        spec: SacSpec = stage.agent_spec
        self.settings = sac = spec.sac
        env = open_task(spec, backend)
        super().__init__(stage, store, backend, env, sac, env.actions, spec.repeat)
        context = self.agent.context
        actor, critic = context.net, context.critic
        context.target = copy.deepcopy(critic).requires_grad_(False)
        temperature = nn.ParameterList([torch.tensor([math.log(INITIAL_ALPHA)], device=backend.device)])
        context.log_alpha = temperature[0]

        # The critic's optimiser has the shared encoder first, the Q functions, and the method's modules.
        of_critic = trained_parameters(self.agent, critic, others=actor)
        shared = set(map(id, critic.parameters()))
        self.critic_adam = Adam(critic_flat := Flat(of_critic.values()), sac.lr)
        self.actor_adam = Adam(
            Flat(one for one in actor.parameters() if one.requires_grad and id(one) not in shared), sac.lr
        )
        self.alpha_adam = Adam(Flat(temperature), sac.alpha_lr, beta1=sac.alpha_beta1)
        following = {name: one for name, one in context.target.named_parameters() if name in of_critic}
        self.target_vector = Flat(following.values()).vector
        self.encoder_size = sum(
            one.numel() for name, one in following.items() if name.startswith(("convs.", "projection."))
        )
        self.parts = {"critic": critic, "target": context.target, "temperature": temperature}
        self.parts |= {name: getattr(self, name) for name in ("critic_adam", "actor_adam", "alpha_adam")}

        context.flat, context.slice_size = critic_flat, 32 if spec.render else 128
        self.learn = backend.graphed(self._learn, lambda: (self._due(), self.agent.graph_key()))
        self.agent.setup_training()

    def act(self, rng: np.random.Generator) -> np.ndarray:
        if self.agent_steps < self.warmup:
            return rng.uniform(-1, 1, self.env.actions).astype(np.float32)
        if not np.isfinite(outputs := self.outputs()).all():
            raise StageError(f"the policy became NaN at step {self.position:,}; try a lower learning rate")
        return self.agent.explore(outputs, rng.standard_normal(self.env.actions, np.float32))

    def updates_due(self) -> int:
        if self.agent_steps == self.warmup:
            return self.settings.first_updates
        return int(self.agent_steps % self.settings.update_period == 0)

    def _due(self) -> tuple[bool, bool]:
        return (
            self.agent_steps % self.settings.actor_period == 0,
            self.agent_steps % self.settings.target_period == 0,
        )

    def _learn(self, *transitions: Tensor) -> Tensor:
        agent, batch = self.agent, self.batch_of(transitions)
        loss = agent.descend(agent.critic_loss, batch, self.critic_adam)
        agent.context.diagnostics.add([("qf_loss", loss)])
        actor_due, target_due = self._due()
        if actor_due:
            agent.descend(agent.actor_loss, batch, self.actor_adam, self.alpha_adam)
        if target_due:
            edge, online = self.encoder_size, self.critic_adam.vector[: len(self.target_vector)]
            self.target_vector[:edge].lerp_(online[:edge], self.settings.encoder_tau)
            self.target_vector[edge:].lerp_(online[edge:], self.settings.tau)
        agent.auxiliary_update(batch)
        return loss


class SacEvaluator(EpisodeEvaluator):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        spec: Any = stage.spec
        files = stored_files(spec.files, store) if spec.files else []
        split = {"split": spec.split, "files": files} if spec.split != "train" else {}
        super().__init__(stage, store, backend, open_task(stage.agent_spec, backend, **split))

    def act(self, outputs: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return np.tanh(outputs()[: self.env.actions])
