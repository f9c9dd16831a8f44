"""Randomness that has no state to save.

Every draw is a hash of the run's seed, the purpose of the draw and the place in training. So a resumed or
forked run draws what the straight run drew, no use of randomness disturbs another, the CPU and the GPU draw
the same numbers, and a CUDA graph can capture the draws.
"""

import hashlib
import math
from collections.abc import Callable, Iterable

from harness.lazy import Tensor, np, torch


def random_key(*parts: object) -> int:
    """A 62-bit key for one use of randomness, as in `random_key(seed, "shuffle", step)`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "big") >> 2


def host_rng(*parts: object) -> "np.random.Generator":
    return np.random.default_rng(random_key(*parts))


def torch_rng(*parts: object) -> "torch.Generator":
    return torch.Generator().manual_seed(random_key(*parts))


def _mix(x: Tensor) -> Tensor:
    """The finaliser of SplitMix64, on signed integers."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64)):
        x = (x ^ ((x >> shift) & (2 ** (64 - shift) - 1))) * factor
    return x ^ ((x >> 31) & (2**33 - 1))


def draw(keys: Tensor, counters: Tensor) -> Tensor:
    """64 bits for each key and counter."""
    return _mix(_mix(keys)[:, None] + counters)


class Rng:
    """A generator for a batch. Each item has its own key, and each draw has one row per item."""

    def __init__(self, keys: Tensor) -> None:
        self.keys, self._drawn = keys, 0

    @classmethod
    def seeded(cls, seed: int, count: int, device: "torch.device | str" = "cpu") -> "Rng":
        return cls(random_key(seed) + torch.arange(count, device=device))

    def for_items(self, chosen: Tensor) -> "Rng":
        """Gives some of the items the draws that they would get from this generator, and uses them up."""
        part = Rng(self.keys[chosen])
        part.counters = self.counters  # type: ignore[method-assign]
        return part

    def counters(self, count: int) -> Tensor:
        """Uses up the next draws."""
        self._drawn += count
        return torch.arange(self._drawn - count, self._drawn, device=self.keys.device)

    def bits(self, count: int) -> Tensor:
        return draw(self.keys, self.counters(count))

    def uniform(self, low: float = 0.0, high: float = 1.0, shape: tuple[int, ...] = ()) -> Tensor:
        """Floats between `low` and `high`, of shape (items, *shape)."""
        unit = ((self.bits(math.prod(shape)) & (2**23 - 1)) + 0.5) / 2**23
        return (low + (high - low) * unit).view(-1, *shape)

    def fine_uniform(self, shape: tuple[int, ...]) -> Tensor:
        """As `uniform` with 256 levels. It takes an eighth of the draws, for noise on whole images."""
        levels = self.bits(-(-math.prod(shape) // 8)).view(torch.uint8)[:, : math.prod(shape)]
        return ((levels + 0.5) / 256).view(-1, *shape)

    def integers(self, low: int, high: int, shape: tuple[int, ...] = ()) -> Tensor:
        """Whole numbers from `low` to `high`, both included."""
        return (low + (self.bits(math.prod(shape)) & (2**62 - 1)) % (high - low + 1)).view(-1, *shape)

    def normal(self, shape: tuple[int, ...] = ()) -> Tensor:
        return math.sqrt(2) * torch.erfinv(self.uniform(-1, 1, shape))

    def chance(self, probability: float, shape: tuple[int, ...] = ()) -> Tensor:
        return self.uniform(shape=shape) < probability


def compose(steps: Iterable[Callable[[Tensor, Rng], Tensor]], frames: Tensor, rng: Rng) -> Tensor:
    """Apply random changes one after the other, all drawing from one generator."""
    for step in steps:
        frames = step(frames, rng)
    return frames
