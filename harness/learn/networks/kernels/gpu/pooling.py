"""A convolution that is max-pooled as it is made, in 3×3 windows with stride 2, and its gradients."""

import triton
import triton.language as tl

from harness.learn.networks.kernels.gpu.strips import (
    LANES,
    advance,
    kernel,
    lanes,
    load_bands,
    own_row,
    run,
    two_blank_rows,
)


@triton.jit
def _contest(best: tl.tensor, winner: tl.tensor, value: tl.tensor, place: tl.tensor) -> tl.tuple:
    """The earlier of two equal values wins, and NaN spreads."""
    return tl.maximum(best, value, tl.PropagateNan.ALL), tl.where(value > best, place, winner)


@triton.jit
def _pool_across(pairs: tl.tensor, is_last: tl.tensor) -> tl.tuple:
    """The best of each lane's pair and the pixel after it, which the next lane holds."""
    even, odd = pairs.reshape(LANES, 2, pairs.shape[1] // 2).permute(0, 2, 1).split()
    following = (tl.arange(0, LANES)[:, None] + 1) % LANES
    after = tl.where(is_last, -float("inf"), tl.gather(even, following.broadcast_to(even.shape), 0))
    best, winner = _contest(even, 0, odd, 1)
    return _contest(best, winner, after, 2)


@kernel
def convolve_and_pool(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    winners: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    scale: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """y = pool(conv(scale · x) + bias). The lanes must hold whole rows, so `side` is a power of two."""
    length: tl.constexpr = max(16, 4 * inputs)  # the least that a tensor core takes
    image, pair = lanes(side)
    bands = load_bands(weight, inputs, outputs, length, False, y.dtype.element_ty)
    offset = tl.load(bias + tl.arange(0, outputs)[None, :])
    begun, nearly = two_blank_rows(2 * outputs, tl.float32)
    best, winner = tl.zeros((LANES, outputs), tl.float32), tl.zeros((LANES, outputs), tl.int32)
    top = tl.program_id(1) * rows
    for row in tl.range(top - 2, top + rows + 1, num_stages=stages):
        at, inside = run(image, row + 1, 2 * pair - 1, count, side, inputs, length)
        window = tl.load(x + at, inside, 0).to(y.dtype.element_ty)
        begun, nearly, done = advance(window, bands, begun, nearly, count)
        value, column = _pool_across(done, pair == side // 2 - 1)
        if row < side:
            best, winner = _contest(best, winner, value, column + 8 - 4 * (row & 1))
        if row & 1 == 0:  # it ends one row of windows and begins the next
            if row > top:
                to, real = run(image, row // 2 - 1, pair, count, side // 2, outputs, outputs)
                tl.store(y + to, best * scale + offset, real)
                tl.store(winners + to, winner, real)
            best, winner = value, column


@kernel
def unpool(
    dy: tl.tensor,
    winners: tl.tensor,
    dx: tl.tensor,
    count: tl.int32,
    half: tl.constexpr,
    channels: tl.constexpr,
) -> None:
    """Each lane fills the 2×2 pixels at which a window begins, from the up to four windows over them."""
    line, pair = lanes(2 * half)
    image, row = line // half, line % half
    for pixel in tl.static_range(4):
        total = tl.zeros((LANES, channels), tl.float32)
        for back in tl.static_range(4):
            if pixel & back == 0:  # an odd row or column lies in one window alone
                at, inside = run(image, row - back // 2, pair - back % 2, count, half, channels, channels)
                place = 4 * (pixel // 2 + back // 2 * 2) + pixel % 2 + back % 2 * 2
                total += tl.where(tl.load(winners + at, inside, -1) == place, tl.load(dy + at, inside), 0.0)
        at, inside = run(
            image, 2 * row + pixel // 2, 2 * pair + pixel % 2, count, 2 * half, channels, channels
        )
        tl.store(dx + at, total, inside)


@triton.jit
def _store_stem_gradient(partial: tl.tensor, band: tl.tensor, row: tl.constexpr) -> None:
    """Each weight stands in a band three times, once for each column of a pooling window."""
    value = tl.arange(0, 16)[None, :]
    aligned = tl.gather(band, (tl.arange(0, 64)[:, None] // 16 * 3 + value) % 16, 1)
    at = tl.arange(0, 16)[:, None] * 27 + row * 9 + value
    tl.store(partial + at, aligned.reshape(4, 16, 16).sum(0), value < 9)


@kernel
def stem_gradients(
    x: tl.tensor,
    dy: tl.tensor,
    winners: tl.tensor,
    partials: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    scale: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """The gradients of `convolve_and_pool`'s parameters, from 3 channels to 16, without unpooling.

    A lane is one pooling window. Under each of its rows lie five pixels, which fill a run of 16 values. Its
    gradients are loaded four times over: once for each of its columns, and once to make a power of two.
    """
    image, pair = lanes(side)
    dupper = tl.zeros((64, 16), tl.float32)
    dmiddle, dlower, dbias = dupper, dupper, tl.zeros((LANES, 16), tl.float32)
    top, value = tl.program_id(1) * rows, tl.arange(0, 64)[None, :]
    for row in tl.range(top, top + rows, 2, num_stages=stages):
        at, inside = run(image, row // 2, pair, count, side // 2, 16, 16)
        dbias += tl.load(dy + at, inside, 0.0)
        at = (image * (side // 2) + row // 2) * (side * 8) + pair * 16 + value % 16
        gradient = tl.load(dy + at, image < count, 0.0)
        winner = tl.load(winners + at, image < count, 0) - value // 16
        runs = [run(image, row + down, 2 * pair - 1, count, side, 3, 16) for down in (-1, 0, 1, 2, 3)]
        lines = [tl.load(x + line[0], line[1], 0).to(gradient.dtype) for line in runs]
        for down in tl.static_range(3):
            routed = tl.where(winner == 4 * down, gradient, 0.0).to(gradient.dtype).T
            dupper = tl.dot(routed, lines[down], dupper)
            dmiddle = tl.dot(routed, lines[down + 1], dmiddle)
            dlower = tl.dot(routed, lines[down + 2], dlower)

    partial = own_row(partials, 28 * 16)
    _store_stem_gradient(partial, dupper * scale, 0)
    _store_stem_gradient(partial, dmiddle * scale, 1)
    _store_stem_gradient(partial, dlower * scale, 2)
    tl.store(partial + 27 * 16 + tl.arange(0, 16), dbias.sum(0))
