"""The replay buffer of SAC and DQN. It holds each frame once and builds stacks when sampled."""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from harness.benchmarks.stacked import Step
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import Backend

CHUNK_FRAMES = 4096


class Transitions(NamedTuple):
    obs: Tensor
    actions: Tensor
    rewards: Tensor  # discounted and summed over the steps taken
    discounts: Tensor  # of the value of what follows: zero after a terminal step
    next_obs: Tensor


class Replay:
    """Two rings, of frames and of transitions. Both are addressed by counts that never wrap."""

    def __init__(
        self, capacity: int, frame: np.ndarray, stack: int, action_size: int, backend: Backend
    ) -> None:
        self._backend, self._stack = backend, stack
        slots = capacity + capacity // 20 + stack + 2  # each episode has one more frame than transitions
        self.device = backend.storage_device(slots * frame.nbytes)
        self._frames = torch.empty(
            (slots, *frame.shape), dtype=torch.from_numpy(frame).dtype, device=self.device
        )
        fields: list[Any] = [
            ("frame", "i8"),
            ("age", "i4"),
            ("reward", "f4"),
            ("terminal", "?"),
            ("over", "?"),
        ]
        self._rows = np.zeros(capacity, [*fields, ("action", "f4", (action_size,))])
        self._first = self._count = self._frame_count = self._age = 0
        self._chunks: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return self._count - self._first

    @property
    def first(self) -> int:
        """How many transitions have been dropped."""
        return self._first

    @property
    def nbytes(self) -> int:
        return self._frames.nbytes + self._rows.nbytes

    def _row(self, numbers: Any) -> Any:
        return self._rows[numbers % len(self._rows)]

    def _oldest_frame(self) -> int:
        row = self._row(self._first)
        return int(row["frame"] - min(row["age"], self._stack - 1))

    def _add_frame(self, frame: np.ndarray) -> None:
        self._frames[self._frame_count % len(self._frames)].copy_(torch.from_numpy(frame))
        self._frame_count += 1
        # Only episodes of under 20 steps can use up the frames before the transitions.
        while len(self) and self._oldest_frame() < self._frame_count - len(self._frames):
            self._first += 1

    def begin_episode(self, frame: np.ndarray) -> None:
        self._add_frame(frame)
        self._age = 0

    def add(self, action: np.ndarray, step: Step, next_frame: np.ndarray) -> None:
        self._rows[self._count % len(self._rows)] = (self._frame_count - 1, self._age, *step, action)
        self._count, self._age = self._count + 1, self._age + 1
        self._first = max(self._first, self._count - len(self._rows))
        self._add_frame(next_frame)

    def _stacks(self, newest: np.ndarray, ages: np.ndarray) -> Tensor:
        numbers = newest[:, None] - np.minimum(ages[:, None], np.arange(self._stack)[::-1])
        slots = numbers.ravel() % len(self._frames)
        index = torch.from_numpy(slots) if self.device.type == "cpu" else self._backend.tensor(slots)
        stacks = self._frames.index_select(0, index).to(self._backend.device).unflatten(0, numbers.shape)
        return torch.cat(stacks.unbind(1), -1)

    def __getitem__(self, offsets: Tensor) -> Tensor:
        """Observations, counted from the oldest."""
        rows = self._row(self._first + offsets.cpu().numpy())
        return self._stacks(rows["frame"], rows["age"])

    def latest_frames(self) -> list[np.ndarray]:
        stacked = self._stacks(np.array([self._frame_count - 1]), np.array([self._age]))[0].cpu().numpy()
        return np.split(stacked, self._stack, -1)

    def transitions(self, offsets: np.ndarray, n_step: int, gamma: float) -> Transitions:
        rows = self._row(self._first + offsets[:, None] + np.arange(n_step))
        stops = rows["terminal"] | rows["over"]
        taken = stops.cumsum(1) - stops == 0  # up to and including the first stop
        lengths, first = taken.sum(1), rows[:, 0]
        rewards = (rows["reward"] * taken * gamma ** np.arange(n_step)).sum(1)
        discounts = gamma**lengths * ~(rows["terminal"] & taken).any(1)
        actions, rewards, discounts = (
            self._backend.tensor(np.array(column, np.float32))
            for column in (first["action"], rewards, discounts)
        )
        obs, next_obs = (self._stacks(first["frame"] + steps, first["age"] + steps) for steps in (0, lengths))
        return Transitions(obs, actions, rewards, discounts, next_obs)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write what is new since the last call, and return a small state that lists every chunk in use."""
        oldest = max(0, self._frame_count - len(self._frames))
        self._chunks = [chunk for chunk in self._chunks if chunk["end"] > oldest]
        numbers = np.arange(self._first, self._count)
        frame_of = self._rows["frame"][numbers % len(self._rows)]
        for begin in range(
            self._chunks[-1]["end"] if self._chunks else oldest, self._frame_count, CHUNK_FRAMES
        ):
            end = min(begin + CHUNK_FRAMES, self._frame_count)
            frames = self._frames[torch.arange(begin, end) % len(self._frames)].cpu().numpy()
            leading_here = numbers[(begin <= frame_of + 1) & (frame_of + 1 < end)]
            packed = zlib.compress(frames.tobytes(), 1)
            chunk = {"name": f"replay-{begin:09d}-{zlib.crc32(packed):08x}.chunk", "begin": begin, "end": end}
            rows = torch.from_numpy(self._row(leading_here).view(np.uint8))
            contents = {"frames": torch.frombuffer(bytearray(packed), dtype=torch.uint8), "rows": rows}
            checkpoints.save(
                folder / str(chunk["name"]), contents | {"numbers": torch.from_numpy(leading_here)}
            )
            self._chunks.append(chunk)
        return {
            "chunks": list(self._chunks),
            "counts": (self._first, self._count, self._frame_count, self._age),
        }

    def load(self, folder: Path, state: dict[str, Any]) -> None:
        self._chunks = state["chunks"]
        self._first, self._count, self._frame_count, self._age = state["counts"]
        for chunk in self._chunks:
            contents = checkpoints.load(folder / chunk["name"])
            unpacked = bytearray(zlib.decompress(contents["frames"].numpy().tobytes()))
            frames = torch.frombuffer(unpacked, dtype=self._frames.dtype).view(-1, *self._frames.shape[1:])
            self._frames[torch.arange(chunk["begin"], chunk["end"]) % len(self._frames)] = frames.to(
                self.device
            )
            self._rows[contents["numbers"].numpy() % len(self._rows)] = (
                contents["rows"].numpy().view(self._rows.dtype)
            )
