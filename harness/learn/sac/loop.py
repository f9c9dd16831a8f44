"""SAC's update, and the evaluation of its actor."""

import copy
import math
from collections.abc import Callable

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
from harness.stages.runs import Stage
from harness.store import Store

INITIAL_ALPHA = 0.1


def open_task(spec: SacSpec, backend: Backend) -> StackedEnv:
    env = GAMES[spec.game].open(
        spec.game, repeat=spec.repeat, side=spec.render, cuda_index=backend.device.index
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
        self.critic_adam = Adam(Flat(of_critic.values()), sac.lr)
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

        self.slice = None if self.agent.whole_minibatch else 32 if spec.render else 128
        self.learn = backend.graphed(self._learn, lambda: (self._due(), self.agent.graph_key()))
        self.agent.setup_training()

    def act(self, rng: np.random.Generator) -> np.ndarray:
        if self.agent_steps < self.warmup:
            return rng.uniform(-1, 1, self.env.actions).astype(np.float32)
        mean, log_std = np.split(self.outputs(), 2)
        if not np.isfinite(mean + log_std).all():
            raise StageError(f"the policy became NaN at step {self.position:,}; try a lower learning rate")
        return np.tanh(mean + np.exp(log_std) * rng.standard_normal(len(mean), np.float32))

    def update(self, rng: np.random.Generator) -> Tensor:
        return self.learn(*self.replay.sample(rng, self.settings.batch, 1, self.settings.gamma))

    def _due(self) -> tuple[bool, bool]:
        return (
            self.agent_steps % self.settings.actor_period == 0,
            self.agent_steps % self.settings.target_period == 0,
        )

    def _learn(self, *transitions: Tensor) -> Tensor:
        gradient, loss = self.gradient(
            self.agent.critic_loss, self.critic_adam.parameters, transitions, self.slice
        )
        self.critic_adam.step(gradient)
        self.agent.context.diagnostics.add([("qf_loss", loss)])
        actor_due, target_due = self._due()
        if actor_due:
            parameters = self.actor_adam.parameters + self.alpha_adam.parameters
            gradient, _ = self.gradient(self.agent.actor_loss, parameters, transitions, self.slice)
            of_actor, of_alpha = gradient.split([len(self.actor_adam.vector), 1])
            self.actor_adam.step(of_actor)
            self.alpha_adam.step(of_alpha.clone())
        if target_due:
            edge, online = self.encoder_size, self.critic_adam.vector[: len(self.target_vector)]
            self.target_vector[:edge].lerp_(online[:edge], self.settings.encoder_tau)
            self.target_vector[edge:].lerp_(online[edge:], self.settings.tau)
        return loss


class SacEvaluator(EpisodeEvaluator):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        super().__init__(stage, store, backend, open_task(stage.agent_spec, backend))

    def act(self, outputs: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return np.tanh(outputs()[: self.env.actions])
