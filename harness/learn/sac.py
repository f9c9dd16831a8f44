"""Soft actor-critic on DeepMind Control. Pixel SAC, RAD and DrQ differ only in their settings."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.envs.dmc import Dmc
from harness.errors import StageError
from harness.learn.backend import Backend
from harness.learn.components import compose
from harness.learn.distil import Frames
from harness.learn.evaluation import EpisodeEvaluator
from harness.learn.exda import Exda
from harness.learn.off_policy import OffPolicyLearner
from harness.learn.optimiser import Adam, Flat
from harness.learn.replay import Replay
from harness.learn.rng import Rng, torch_rng
from harness.learn.sac_networks import Actor, Critic, gaussian_gap, initialise, squashed_sample
from harness.plan.stages import Spec, Stage
from harness.store import Store
from harness.sweep.settings import Sac

INITIAL_ALPHA = 0.1


def open_task(spec: Spec, backend: Backend) -> Dmc:
    env = Dmc(spec["game"], spec["sac"]["action_repeat"], spec["render"], backend.device.index)
    env.reset(0)
    return env


def build(kind: Any, spec: Spec, env: Dmc, backend: Backend, seed: object = None) -> Any:
    """An actor or a critic. Without a seed, its weights are left for the caller to load."""
    sac = Sac.model_construct(**spec["sac"])
    net = kind(sac, env.observation.shape, env.actions, backend)
    if seed is not None:
        initialise(net, torch_rng(seed, "initialise", kind.__name__), sac.conv_init)
    return net.to(backend.device, memory_format=torch.channels_last)


class SacLearner(OffPolicyLearner):
    net: Actor

    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        spec = stage.spec
        self.settings = sac = Sac.model_construct(**spec["sac"])
        env = open_task(spec, backend)
        super().__init__(stage, store, backend, env, sac, env.actions)
        self.net, self.critic = (build(kind, spec, env, backend, stage.seed) for kind in (Actor, Critic))
        self.target = build(Critic, spec, env, backend).requires_grad_(False)
        self.target.load_state_dict(self.critic.state_dict())
        self.net.convs = self.critic.convs  # shared, and trained by the critic alone
        self.temperature = nn.ParameterList([torch.tensor([math.log(INITIAL_ALPHA)], device=backend.device)])

        self.critic_adam = Adam(Flat(self.critic.parameters()), sac.lr)
        self.actor_adam = Adam(Flat([*self.net.projection.parameters(), *self.net.mlp.parameters()]), sac.lr)
        self.alpha_adam = Adam(Flat(self.temperature), sac.alpha_lr, beta1=sac.alpha_beta1)
        self.target_vector = Flat(self.target.parameters()).vector
        self.encoder_size = len(self.target_vector) - sum(map(torch.numel, self.critic.twins.parameters()))
        names = ("critic", "target", "temperature", "critic_adam", "actor_adam", "alpha_adam")
        self.parts = {name: getattr(self, name) for name in names}

        self.slice = 32 if spec["render"] else 128
        self.policy = backend.graphed(torch.no_grad()(self.net))
        self.learn = backend.graphed(self._learn, self._due)

    def act(self, rng: np.random.Generator) -> np.ndarray:
        if self.agent_steps < self.warmup:
            return rng.uniform(-1, 1, self.env.actions).astype(np.float32)
        mean, log_std = np.split(
            self.policy(self.backend.tensor(self.env.observation[None]))[0].cpu().numpy(), 2
        )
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

    def _learn(self, *batch: Tensor) -> Tensor:
        gradients, keys = self.backend.gradients, self.key + self.rows
        [gradient], loss = gradients(
            self.critic_loss, self.critic_adam.parameters, keys, *batch, size=self.slice
        )
        self.critic_adam.step(gradient)
        actor_due, target_due = self._due()
        if actor_due:
            parameters = self.actor_adam.parameters + self.alpha_adam.parameters
            [gradient], _ = gradients(self.actor_loss, parameters, keys, batch[0], size=self.slice)
            self.actor_adam.step(gradient[:-1])
            self.alpha_adam.step(gradient[-1:].clone())
        if target_due:
            edge, online = self.encoder_size, self.critic_adam.vector
            self.target_vector[:edge].lerp_(online[:edge], self.settings.encoder_tau)
            self.target_vector[edge:].lerp_(online[edge:], self.settings.tau)
        return loss

    def _views(self, observations: Tensor, rng: Rng, count: int) -> Tensor:
        return torch.cat([compose(self.augmentations, observations, rng) for _ in range(count)])

    def critic_loss(
        self, keys: Tensor, now: Tensor, actions: Tensor, rewards: Tensor, discounts: Tensor, later: Tensor
    ) -> Tensor:
        k, m, rng = self.stage.spec["k"], self.stage.spec["m"], Rng(keys)
        now, later = self._views(now, rng, m), self._views(later, rng, k)
        with torch.no_grad():
            noise = torch.cat([rng.normal(actions.shape[1:]) for _ in range(k)])
            next_actions, log_density = squashed_sample(self.net(later), noise)
            soft_values = self.target(later, next_actions).amin(1) - self.temperature[0].exp() * log_density
            targets = rewards + discounts * soft_values.view(k, -1).mean(0)
        errors = self.critic(now, actions.repeat(m, 1)).view(m, -1, 2) - targets[:, None]
        return (errors**2).sum(2).mean(0)

    def actor_loss(self, keys: Tensor, now: Tensor) -> Tensor:
        """The losses of the actor and of the temperature, on the first of the critic's views."""
        with torch.no_grad():
            hidden = self.net.convs(self._views(now, Rng(keys), 1))
        actions, log_density = squashed_sample(self.net.head(hidden), Rng(~keys).normal((self.env.actions,)))
        alpha = self.temperature[0].exp()
        actor = alpha.detach() * log_density - self.critic.head(hidden, actions).amin(1)
        return actor + alpha * (self.env.actions - log_density).detach()


class SacExda(Exda):
    """Distils the actor, with its convolutions, on the teacher's replay buffer."""

    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.env = open_task(stage.source.spec, backend)
        self.env.close()
        self.net = build(Actor, stage.source.spec, self.env, backend, (stage.seed, "student"))
        super().__init__(stage, store, backend, self.net, gaussian_gap)

    def gather(self, teacher: dict[str, Any]) -> tuple[Frames, Tensor]:
        source, env = self.stage.source, self.env
        replay = Replay(source.spec["sac"]["replay"], env.frames[-1], env.stack, env.actions, self.backend)
        replay.load(self.store.stage(source.name).path, teacher["replay"])
        return replay, self.distiller.predict(replay)


class SacEvaluator(EpisodeEvaluator):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        trained = stage.source.source if stage.source.kind == "sac_exda" else stage.source
        self.env = open_task(trained.spec, backend)
        self.net = build(Actor, trained.spec, self.env, backend)
        super().__init__(stage, backend)

    def act(self, rng: np.random.Generator) -> np.ndarray:
        gaussian = self.policy(self.backend.tensor(self.env.observation[None]))
        return np.tanh(gaussian[0, : self.env.actions].cpu().numpy())
