"""How the Triton kernels walk over channels-last images.

A row of an image is one run of values. Two neighbouring outputs depend on four neighbouring inputs, so each
row of a 3×3 kernel acts as a banded matrix from such a window to such a pair. A program takes many pairs side
by side, its lanes, and walks down a strip of rows. Each window that it loads feeds three rows of output, so
an input is loaded twice, not nine times.
"""

from typing import Any

import triton
import triton.language as tl

LANES = tl.constexpr(64)  # the rows of one tensor-core instruction


def kernel(function: Any) -> Any:
    jitted = triton.jit(function, do_not_specialize=["count", "rows"])  # one binary serves every batch size
    # Triton's key depends on which kernel is hashed first. Hashing on import lets processes share a cache.
    getattr(jitted, "cache_key", None)
    return jitted


@triton.jit
def lanes(side: tl.constexpr) -> tl.tuple:
    """Each lane's image, and the number of its pair within a row."""
    lane = tl.program_id(0) * LANES + tl.arange(0, LANES)[:, None]
    return lane // ((side + 1) // 2), lane % ((side + 1) // 2)


@triton.jit
def run(
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    count: tl.int32,
    side: tl.constexpr,
    channels: tl.constexpr,
    length: tl.constexpr,
) -> tl.tuple:
    """The offsets of the values from each lane's pixel on, and which lie inside one of `count` images."""
    along = column * channels + tl.arange(0, length)[None, :]
    inside = (image < count) & (row >= 0) & (row < side) & (along >= 0) & (along < side * channels)
    return (image * side + row) * (side * channels) + along, inside


@triton.jit
def load_bands(
    weight: tl.tensor,
    sources: tl.constexpr,
    targets: tl.constexpr,
    window: tl.constexpr,
    backward: tl.constexpr,
    dtype: tl.constexpr,
) -> tl.tuple:
    """A matrix for each row of the kernel, from a window of `sources` channels to a pair of `targets`.

    The weights lie in the order (output, row, column, input).
    """
    down, along = tl.arange(0, window)[:, None], tl.arange(0, 2 * targets)[None, :]
    source, target, column = down % sources, along % targets, down // sources - along // targets
    if backward:  # the kernel is turned by half a circle
        at, line = (source * 9 + 8 - column) * targets + target, -3 * targets
    else:
        at, line = (target * 9 + column) * sources + source, 3 * sources
    real = (column >= 0) & (column < 3)
    return [tl.load(weight + row * line + at, real, 0.0).to(dtype) for row in (0, 1, 2)]


@triton.jit
def two_blank_rows(length: tl.constexpr, dtype: tl.constexpr) -> tl.tuple:
    """Were they one value, the compiler would not see that a loop hands one on to the other."""
    return tl.zeros((LANES, length), dtype), tl.zeros((LANES, length), dtype)


@triton.jit
def settled(values: tl.tensor, count: tl.int32) -> tl.tensor:
    """Changes nothing, but makes the compiler finish the values in this turn of a loop.

    Without it, a product that the next turn takes over has every tensor-core instruction run alone, and a row
    that is handed on twice stops loads from being made ahead.
    """
    return tl.where(count > 0, values, 0.0)


@triton.jit
def advance(
    window: tl.tensor, bands: tl.tuple, begun: tl.tensor, nearly: tl.tensor, count: tl.int32
) -> tl.tuple:
    """A window begins one row of output, brings the one above near its end, and completes a third."""
    done = tl.dot(window, bands[2], nearly)
    nearly = settled(tl.dot(window, bands[1], begun), count)
    return settled(tl.dot(window, bands[0]), count), nearly, done


@triton.jit
def own_row(partials: tl.tensor, length: tl.constexpr) -> tl.tensor:
    """Each program writes its share of a sum apart. Nothing is added atomically, so results repeat."""
    return partials + (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)) * length
