"""Running means of the values that a loss logs. They stay on the device until they are read."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from harness.lazy import Tensor, torch

Logged = list[tuple[str, Tensor]]
_logged: ContextVar[Logged | None] = ContextVar("logged_by_the_present_loss", default=None)


def log(name: str, values: Tensor) -> None:
    if (logged := _logged.get()) is not None:
        logged.append((name, values.detach()))


@contextmanager
def collecting() -> Iterator[Logged]:
    """What this thread logs inside the block."""
    logged: Logged = []
    token = _logged.set(logged)
    try:
        yield logged
    finally:
        _logged.reset(token)


def rounded(values: dict[str, float]) -> dict[str, float]:
    """Four digits keep the logs small. A value that is not finite is left out, as it would stop the run."""
    return {name: float(f"{value:.4g}") for name, value in values.items() if math.isfinite(value)}


class Diagnostics:
    def __init__(self) -> None:
        # Counts are tensors too, since the replay of a CUDA graph runs no Python.
        self._sums: dict[str, Tensor] = {}
        self._counts: dict[str, Tensor] = {}

    def add(self, logged: Iterable[tuple[str, Tensor]]) -> None:
        parts = defaultdict(list)
        for name, values in logged:
            parts[name].append(values.flatten())
        if not parts:
            return
        wholes = [own[0] if len(own) == 1 else torch.cat(own) for own in parts.values()]
        sums = [whole.sum(dtype=torch.float32) for whole in wholes]
        for name, total in zip(parts, sums, strict=True):
            if name not in self._sums:
                self._sums[name], self._counts[name] = torch.zeros_like(total), torch.zeros_like(total)
        torch._foreach_add_([self._sums[name] for name in parts], sums)
        torch._foreach_add_([self._counts[name] for name in parts], [len(whole) for whole in wholes])

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        return {"sums": self._sums, "counts": self._counts}

    def load_state_dict(self, state: dict[str, dict[str, Tensor]], device: "torch.device") -> None:
        """Call it before any graph is captured."""
        self._sums, self._counts = (
            {name: total.to(device) for name, total in state.get(key, {}).items()}
            for key in ("sums", "counts")
        )

    def take(self) -> dict[str, float]:
        """The means since the last call. Call it where the host has just waited for the device anyway."""
        if not self._sums:
            return {}
        totals = [*self._sums.values(), *self._counts.values()]
        sums, counts = torch.stack(totals).view(2, -1)
        torch._foreach_zero_(totals)
        return rounded(dict(zip(self._sums, (sums / counts).tolist(), strict=True)))
