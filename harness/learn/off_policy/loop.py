"""The loop that SAC and DQN share: act, update, step the simulator, remember."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.benchmarks.stacked import StackedEnv, Step
from harness.learn.agent import build_agent
from harness.learn.method import Spaces
from harness.learn.off_policy.acting import Policy
from harness.learn.off_policy.method import Batch
from harness.learn.off_policy.replay import Replay
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.diagnostics import rounded
from harness.learn.runtime.rng import host_rng, random_key
from harness.stages.runs import Stage
from harness.store import Store

REPORT_SECONDS = 1.0


class OffPolicyLearner:
    parts: dict[str, Any]  # the optimisers, and the networks that acting does not need
    settings: Any
    learn: Callable[..., Tensor]  # one update on a batch of transitions

    def __init__(
        self,
        stage: Stage,
        store: Store,
        backend: Backend,
        env: StackedEnv,
        settings: Any,
        action_size: int,
        repeat: int,
    ) -> None:
        self.stage, self.backend, self.env = stage, backend, env
        self.warmup, self.repeat = settings.warmup_agent_steps, repeat
        self.folder = store.stage(stage.name).path
        self.agent_steps, self.episode_return, self.episode_length = 0, 0.0, 0.0
        self.key, self.rows = backend.scalar(0), torch.arange(settings.batch, device=backend.device)
        env.reset(random_key(stage.seed, "episode", 0))
        self.replay = Replay(settings.replay, env.frames[-1], env.stack, action_size, backend)
        self.replay.begin_episode(env.frames[-1])
        self.agent = build_agent(stage, store, backend, Spaces(env.observation.shape, env.actions))
        self.agent.context.batch_size = settings.batch
        self._policy = Policy(self.agent, env, backend)

    @property
    def position(self) -> int:
        return int(self.agent_steps * self.repeat)

    def act(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def updates_due(self) -> int:
        """At the present step, once the warm-up is over."""
        raise NotImplementedError

    def remembered(self, step: Step) -> Step:
        return step

    def outputs(self) -> np.ndarray:
        """The network's, on the present observation."""
        return self._policy.outputs(random_key(self.stage.seed, "observe", self.agent_steps))

    def update(self, rng: np.random.Generator) -> Tensor:
        n_step, gamma = self.settings.n_step, self.settings.gamma
        offsets = self.agent.choose(self.replay, len(self.replay) - n_step + 1, rng)
        return self.learn(*self.replay.transitions(offsets, n_step, gamma))

    def batch_of(self, transitions: Sequence[Tensor]) -> Batch:
        return Batch(self.key + self.rows, *transitions, rows=self.rows, context=self.agent.context)  # type: ignore[misc]

    def advance(self, until: int) -> dict[str, Any]:
        """Go on until the end of an episode, or for about a second."""
        seed, env = self.stage.seed, self.env
        metrics: dict[str, Any] = {}
        deadline, loss, logged = time.monotonic() + REPORT_SECONDS, None, dict[str, Any]()
        while self.position < until and not metrics and time.monotonic() < deadline:
            self.agent.context.step, self.agent.context.agent_steps = self.position, self.agent_steps
            self.agent.before_step()
            action = self.act(host_rng(seed, "act", self.agent_steps))
            for repeat in range(self.updates_due() if self.agent_steps >= self.warmup else 0):
                moment = (self.agent_steps, repeat) if repeat else (self.agent_steps,)
                self.key.fill_(random_key(seed, "update", *moment))
                self.agent.before_update()
                # A GPU returns at once, so the simulator's step below overlaps the update.
                loss = self.update(host_rng(seed, "sample", *moment))
                logged = self.agent.after_update() or logged
            step = env.step(action)
            self.replay.add(action, self.remembered(step), env.frames[-1])
            self.agent_steps += 1
            self.episode_return += step.reward
            self.episode_length += 1
            if step.over:
                metrics = {"agent_steps": self.agent_steps, "return": self.episode_return}
                metrics |= rounded({"episode_length": self.episode_length})
                self.episode_return = self.episode_length = 0.0
                env.reset(random_key(seed, "episode", self.agent_steps))
                self.replay.begin_episode(env.frames[-1])
        if loss is not None and (metrics or not loss.isfinite()):
            metrics |= {"loss": loss.item()}
            metrics = self.agent.context.diagnostics.take() | metrics | logged
        return metrics

    def state(self) -> dict[str, Any]:
        return {
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "method": self.agent.state_dict(),
            "replay": self.replay.save(self.folder),
            "env": self.env.state(),
            "episode_return": self.episode_return,
            "episode_length": self.episode_length,
            "diagnostics": self.agent.context.diagnostics.state_dict(),
        }

    def fork(self, saved: dict[str, Any]) -> None:
        raise NotImplementedError("off-policy stages have no parent")

    def resume(self, saved: dict[str, Any]) -> None:
        self.agent.net.load_state_dict(saved["weights"])
        self.agent.load_state_dict(saved.get("method", {}))  # release 0.1 had no methods here
        for name, part in self.parts.items():
            part.load_state_dict(saved["parts"][name])
        self.agent.context.diagnostics.load_state_dict(saved.get("diagnostics", {}), self.backend.device)
        self.replay.load(self.folder, saved["replay"])
        self.env.restore(saved["env"])
        self.env.frames = self.replay.latest_frames()
        self.agent_steps, self.episode_return = saved["position"] // self.repeat, saved["episode_return"]
        self.episode_length = saved.get("episode_length", math.nan)  # release 0.1 kept none

    def close(self) -> None:
        self.env.close()
