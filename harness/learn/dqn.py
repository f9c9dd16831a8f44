"""The n-step, double, dueling DQN of Atari 100k. With shift and intensity it is DrQ."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.envs.atari import Atari
from harness.envs.single import StackedEnv, Step
from harness.learn.backend import Backend
from harness.learn.components import compose
from harness.learn.evaluation import EpisodeEvaluator
from harness.learn.layers import Operations, precision
from harness.learn.off_policy import OffPolicyLearner
from harness.learn.optimiser import Adam, Flat, clip_norm
from harness.learn.rng import Rng, torch_rng
from harness.learn.sac_networks import initialise
from harness.plan.stages import Stage
from harness.store import Store
from harness.sweep.settings import Dqn

HIDDEN = 512


class QNetwork(nn.Module):
    def __init__(self, actions: int, backend: Backend, seed: int | None = None) -> None:
        super().__init__()
        self.convs = nn.Sequential(  # SAME padding: the side goes from 84 to 21, 11 and 11
            *(nn.Conv2d(4, 32, 8, 4, padding=2), nn.ReLU(inplace=True), nn.ZeroPad2d((1, 2, 1, 2))),
            *(nn.Conv2d(32, 64, 4, 2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(inplace=True)),
        )
        self.streams = nn.ModuleList(nn.Linear(64 * 11 * 11, HIDDEN) for _ in range(2))
        self.value, self.advantage = nn.Linear(HIDDEN, 1), nn.Linear(HIDDEN, actions)
        if seed is not None:
            initialise(self, torch_rng(seed, "initialise"))
        self.to(backend.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ops = Operations(backend.dtype)

    def forward(self, frames: Tensor) -> Tensor:
        with precision(frames, self.ops.dtype):
            hidden = self.convs(self.ops.images(frames)).permute(0, 2, 3, 1).flatten(1)
            for_value, for_advantage = (stream(hidden).relu().float() for stream in self.streams)
        advantages = self.advantage(for_advantage)
        return self.value(for_value) + advantages - advantages.mean(1, keepdim=True)


def epsilon_greedy(
    q_values: Callable[[Tensor], Tensor],
    env: StackedEnv,
    epsilon: float,
    rng: np.random.Generator,
    backend: Backend,
) -> np.ndarray:
    if rng.random() < epsilon:
        return rng.integers(env.actions, size=1)
    return q_values(backend.tensor(env.observation[None])).cpu().numpy().argmax(1)


class DqnLearner(OffPolicyLearner):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.settings = dqn = Dqn.model_construct(**stage.spec["dqn"])
        super().__init__(stage, store, backend, Atari(stage.spec["game"]), dqn, 1)
        self.net = QNetwork(self.env.actions, backend, stage.seed)
        self.adam = Adam(Flat(self.net.parameters()), dqn.lr, eps=1.5e-4)
        self.parts = {"adam": self.adam}
        self.q_values, self.learn = backend.graphed(torch.no_grad()(self.net)), backend.graphed(self._learn)

    @property
    def epsilon(self) -> float:
        progress = (self.agent_steps - self.warmup) / self.settings.decay_agent_steps
        return float(1 - (1 - self.settings.epsilon) * np.clip(progress, 0, 1))

    def act(self, rng: np.random.Generator) -> np.ndarray:
        return epsilon_greedy(self.q_values, self.env, self.epsilon, rng, self.backend)

    def remembered(self, step: Step) -> Step:
        return step._replace(reward=np.sign(step.reward))

    def update(self, rng: np.random.Generator) -> Tensor:
        dqn = self.settings
        return self.learn(*self.replay.sample(rng, dqn.batch, dqn.n_step, dqn.gamma))

    def _learn(self, *batch: Tensor) -> Tensor:
        [gradient], loss = self.backend.gradients(
            self.loss, self.adam.parameters, self.key + self.rows, *batch
        )
        self.adam.step(clip_norm(gradient, self.settings.max_grad_norm))
        return loss

    def loss(
        self, keys: Tensor, now: Tensor, actions: Tensor, rewards: Tensor, discounts: Tensor, later: Tensor
    ) -> Tensor:
        rng = Rng(keys)
        now, later = compose(self.augmentations, now, rng), compose(self.augmentations, later, rng)
        with torch.no_grad():
            # The target network is copied after every update, so it equals the online one here, and the
            # double estimate Q̄(s', argmax Q(s')) is the maximum.
            targets = rewards + discounts * self.net(later).amax(1)
        return functional.huber_loss(self.net(now).gather(1, actions.long())[:, 0], targets, reduction="none")


class DqnEvaluator(EpisodeEvaluator):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.env = Atari(stage.source.spec["game"])
        self.net = QNetwork(self.env.actions, backend)
        super().__init__(stage, backend)

    def act(self, rng: np.random.Generator) -> np.ndarray:
        return epsilon_greedy(self.policy, self.env, self.stage.spec["epsilon"], rng, self.backend)
