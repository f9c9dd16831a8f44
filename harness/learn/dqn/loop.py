"""DQN's update, and its evaluation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from harness.benchmarks import GAMES
from harness.benchmarks.stacked import StackedEnv, Step
from harness.learn.agent import trained_parameters
from harness.learn.dqn.spec import Dqn
from harness.learn.off_policy.evaluator import EpisodeEvaluator
from harness.learn.off_policy.loop import OffPolicyLearner
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.diagnostics import rounded
from harness.learn.runtime.optimiser import Adam, Flat, clip_norm
from harness.stages.runs import Stage
from harness.store import Store


def _open(stage: Stage) -> StackedEnv:
    env = GAMES[stage.agent_spec.game].open(stage.agent_spec.game)
    return env


def epsilon_greedy(
    q_values: Callable[[], np.ndarray], actions: int, epsilon: float, rng: np.random.Generator
) -> np.ndarray:
    return rng.integers(actions, size=1) if rng.random() < epsilon else q_values().argmax(keepdims=True)


class DqnLearner(OffPolicyLearner):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        self.settings: Dqn = stage.agent_spec.dqn
        super().__init__(stage, store, backend, _open(stage), self.settings, action_size=1, repeat=1)
        self.adam = Adam(
            Flat(trained_parameters(self.agent, self.agent.net).values()), self.settings.lr, eps=1.5e-4
        )
        self.parts = {"adam": self.adam}
        self.learn = backend.graphed(self._learn, self.agent.graph_key)
        self.agent.setup_training()

    @property
    def epsilon(self) -> float:
        progress = (self.agent_steps - self.warmup) / self.settings.decay_agent_steps
        return float(1 - (1 - self.settings.epsilon) * np.clip(progress, 0, 1))

    def act(self, rng: np.random.Generator) -> np.ndarray:
        return epsilon_greedy(self.outputs, self.env.actions, self.epsilon, rng)

    def advance(self, until: int) -> dict[str, Any]:
        metrics = super().advance(until)
        return metrics and metrics | rounded({"epsilon": self.epsilon})

    def remembered(self, step: Step) -> Step:
        return step._replace(reward=np.sign(step.reward))

    def updates_due(self) -> int:
        return self.settings.updates_per_step

    def _learn(self, *transitions: Tensor) -> Tensor:
        gradient, loss = self.agent.gradient(self.agent.loss, self.batch_of(transitions), self.adam)
        self.adam.step(clip_norm(gradient, self.settings.max_grad_norm, self.agent.context.diagnostics))
        return loss


class DqnEvaluator(EpisodeEvaluator):
    def __init__(self, stage: Stage, store: Store, backend: Backend) -> None:
        super().__init__(stage, store, backend, _open(stage))

    def act(self, outputs: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return epsilon_greedy(outputs, self.env.actions, self.spec.epsilon, rng)
