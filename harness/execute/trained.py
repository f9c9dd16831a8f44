"""A run's trained agent, for use outside the harness."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch

from harness.errors import InputError
from harness.execute import runner
from harness.learn.agent import load_agent_state
from harness.learn.registry import load_stage
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.rng import host_rng
from harness.stages.runs import Stage
from harness.stages.specs import from_json
from harness.store import Store


class Agent:
    """It acts as in evaluation. `net` is its torch module, and `method` the method's object around that."""

    def __init__(self, evaluator: Any, seed: int) -> None:
        self._evaluator, self._rng = evaluator, host_rng(seed, "loaded agent")
        self.method, self.net, self.shape = evaluator.agent, evaluator.agent.net, evaluator.spaces.shape

    def act(self, frames: np.ndarray) -> np.ndarray:
        """One action for each observation of a batch, or one action for one observation."""
        if (frames := np.asarray(frames)).shape == self.shape:
            return self.act(frames[None])[0]
        if frames.shape[1:] != self.shape:
            raise InputError(f"this agent takes observations of shape {self.shape}, not {frames.shape}")
        if (has_pixels := len(self.shape) == 3) and frames.dtype != np.uint8:
            raise InputError(f"frames must be bytes from 0 to 255 (uint8), not {frames.dtype}")
        device = next(self.net.parameters()).device
        batch = torch.from_numpy(frames.astype(np.uint8 if has_pixels else np.float32)).to(device)
        keys = torch.from_numpy(self._rng.integers(2**62, size=len(batch))).to(device)
        with torch.no_grad():
            return self._evaluator.choose_actions(batch, keys, self._rng)


def _saved_point(record: dict[str, Any], store: Store, step: int | None) -> tuple[Stage, int]:
    """The stage and position of a run's last weights, or of those after `step` steps of RL."""
    points = []
    for name, end in record["stages"]:
        if stage := load_stage(store, name):
            saved = store.stage(name).contents()
            points += [
                (stage, at) for at in sorted(saved.weights | saved.state | saved.checkpoint) if at <= end
            ]
    steps = {position: stage for stage, position in points if not stage.training.distils}
    if step in steps:
        return steps[step], step
    if step is None and points and [points[-1][0].name, points[-1][1]] == record["stages"][-1]:
        return points[-1]
    wanted = "final weights" if step is None else f"weights at step {step}"
    found = f"it has them at the steps {', '.join(map(str, steps))}" if steps else "an export needs --weights"
    raise InputError(f"{store.root} has no {wanted} of {record['name']}; {found}")


def _evaluation(record: dict[str, Any], store: Store, trained: Stage) -> Stage:
    """The run's own evaluation of that stage, or else one like its final evaluation."""
    stored = (load_stage(store, name) for _, name, _ in (*record["finals"], *record["curves"]))
    found = list(filter(None, stored))
    specs: Iterator[Any] = itertools.chain(
        (stage.spec for stage in found if stage.source.name == trained.name),
        (stage.spec for stage in found),
        [from_json(trained.agent_spec.evaluation_spec, record.get("evaluation"))],
    )
    if (spec := next(specs)) is None:  # release 0.1 did not record it
        raise InputError(f"{record['name']} has not been evaluated yet; run its sweep again")
    return Stage.of(spec.for_acting(), trained.seed, trained)


def load(record: dict[str, Any], store: Store, step: int | None, seed: int) -> Agent:
    trained, position = _saved_point(record, store, step)
    threads = torch.get_num_threads()
    backend = Backend(plain=True)
    torch.set_num_threads(threads)  # which is the caller's to choose
    with closing(runner.build(_evaluation(record, store, trained), store, backend)) as evaluator:
        path = checkpoints.first_saved(store.stage(trained.name), position, "weights", "state", "checkpoint")
        load_agent_state(evaluator.agent, checkpoints.load(path))
    return Agent(evaluator, seed)
