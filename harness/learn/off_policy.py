"""The loop that SAC and DQN share: act, update, step the simulator, remember."""

import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.envs.single import StackedEnv, Step
from harness.learn import components
from harness.learn.backend import Backend
from harness.learn.replay import Replay
from harness.learn.rng import host_rng, stream
from harness.plan.stages import Stage
from harness.store import Store

REPORT_SECONDS = 1.0


class OffPolicyLearner:
    net: nn.Module  # what evaluation needs
    parts: dict[str, Any]  # the other networks and the optimisers

    def __init__(
        self, stage: Stage, store: Store, backend: Backend, env: StackedEnv, settings: Any, action_size: int
    ) -> None:
        self.stage, self.backend, self.env = stage, backend, env
        self.warmup, self.repeat = settings.warmup_agent_steps, getattr(settings, "action_repeat", 1)
        self.folder = store.stage(stage.name).path
        self.augmentations = components.load_augmentations(stage.spec["augmentations"], store, backend)
        self.agent_steps, self.episode_return = 0, 0.0
        self.key, self.rows = backend.scalar(0), torch.arange(settings.batch, device=backend.device)
        env.reset(stream(stage.seed, "episode", 0))
        self.replay = Replay(settings.replay, env.frames[-1], env.stack, action_size, backend)
        self.replay.begin_episode(env.frames[-1])

    @property
    def position(self) -> int:
        return int(self.agent_steps * self.repeat)

    def act(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def update(self, rng: np.random.Generator) -> Tensor:
        raise NotImplementedError

    def remembered(self, step: Step) -> Step:
        return step

    def advance(self, until: int) -> dict[str, Any]:
        """Go on until the end of an episode, or for about a second."""
        seed, env = self.stage.seed, self.env
        metrics: dict[str, Any] = {}
        deadline, loss = time.monotonic() + REPORT_SECONDS, None
        while self.position < until and not metrics and time.monotonic() < deadline:
            action = self.act(host_rng(seed, "act", self.agent_steps))
            if self.agent_steps >= self.warmup:
                self.key.fill_(stream(seed, "update", self.agent_steps))
                # A GPU returns at once, so the simulator's step below overlaps the update.
                loss = self.update(host_rng(seed, "sample", self.agent_steps))
            step = env.step(action)
            self.replay.add(action, self.remembered(step), env.frames[-1])
            self.agent_steps += 1
            self.episode_return += step.reward
            if step.over:
                metrics = {"agent_steps": self.agent_steps, "return": self.episode_return}
                self.episode_return = 0.0
                env.reset(stream(seed, "episode", self.agent_steps))
                self.replay.begin_episode(env.frames[-1])
        if loss is not None and (metrics or not loss.isfinite()):
            metrics["loss"] = loss.item()
        return metrics

    def weights(self) -> dict[str, Tensor]:
        return self.net.state_dict()

    def state(self) -> dict[str, Any]:
        return {
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "replay": self.replay.save(self.folder),
            "env": self.env.state(),
            "episode_return": self.episode_return,
        }

    def fork(self, saved: dict[str, Any]) -> None:
        raise NotImplementedError("off-policy stages have no parent")

    def resume(self, saved: dict[str, Any]) -> None:
        self.net.load_state_dict(saved["weights"])
        for name, part in self.parts.items():
            part.load_state_dict(saved["parts"][name])
        self.replay.load(self.folder, saved["replay"])
        self.env.restore(saved["env"])
        self.env.frames = self.replay.latest_frames()
        self.agent_steps, self.episode_return = saved["position"] // self.repeat, saved["episode_return"]

    def close(self) -> None:
        self.env.close()
