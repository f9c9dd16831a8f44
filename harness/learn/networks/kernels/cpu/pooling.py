"""Max-pooling of 3×3 windows with stride 2, and the first convolution, which is pooled as it is made.

A padded frame has three channels, a border of one pixel and one more row below.
"""

from harness.learn.networks.kernels.cpu.simd import (
    LANES,
    ROWS,
    add_outer,
    broadcast,
    fma,
    full,
    inlined,
    kernel,
    load,
    read,
    repeat,
    store,
    store_rows,
    where_positive,
    write,
)


@kernel
def pool(x: int, y: int, winners: int, images: int, side: int, channels: int) -> None:
    half = side // 2
    for image in range(images):
        for row in range(half):
            for column in range(half):
                for lane in range(0, channels, LANES):
                    corner = ((image * side + 2 * row) * side + 2 * column) * channels + lane
                    best, winner = load(x, corner), full(0)
                    for down in range(3):  # fixed bounds let the compiler unroll these loops
                        for along in range(3):
                            if (down < 2 or row < half - 1) and (along < 2 or column < half - 1):
                                value = load(x, corner + (down * side + along) * channels)
                                winner = where_positive(value - best, full(4 * down + along), winner)
                                best = where_positive(value - best, value, best)
                    to = ((image * half + row) * half + column) * channels + lane
                    store(y, to, best)
                    store(winners, to, winner)


@inlined
def _winning_pixel(winners: int, at: int, row: int, column: int, width: int) -> int:
    winner = int(read(winners, at))
    return (2 * row + (winner >> 2)) * width + 2 * column + (winner & 3)


@kernel
def unpool(dy: int, winners: int, dx: int, images: int, side: int, channels: int) -> None:
    half = side // 2
    for image in range(images):
        first = image * side * side * channels
        for at in range(first, first + side * side * channels, LANES):
            store(dx, at, full(0))
        for row in range(half):
            for column in range(half):
                for channel in range(channels):
                    at = ((image * half + row) * half + column) * channels + channel
                    to = first + _winning_pixel(winners, at, row, column, side) * channels + channel
                    write(dx, to, read(dx, to) + read(dy, at))


@kernel
def stem(
    padded: int, weights: int, bias: int, scratch: int, y: int, winners: int, images: int, side: int
) -> None:
    """From 3 channels to 16, several pixels at a time. Each image is pooled while it is in the cache."""
    line = 3 * (side + 2)
    for image in range(images):
        for row in range(side):
            for column in range(0, side, ROWS):
                sums = repeat(load(bias, 0))
                corner = (image * (side + 3) + row) * line + 3 * column
                for down in range(3):
                    for along in range(9):
                        weight, at = load(weights, (9 * down + along) * LANES), corner + down * line + along
                        sums = add_outer(sums, padded + 4 * at, 3, weight)
                store_rows(scratch + 4 * (row * side + column) * LANES, LANES, sums)
        bytes_before = 4 * image * (side // 2) ** 2 * LANES
        pool(scratch, y + bytes_before, winners + bytes_before, 1, side, LANES)


@kernel
def add_stem_gradient(padded: int, dy: int, winners: int, dweights: int, images: int, side: int) -> None:
    """Only the winners count. Each row of a channel's kernel gets a vector, of which nine values matter."""
    half, line = side // 2, 3 * (side + 2)
    for image in range(images):
        for row in range(half):
            for channel in range(LANES):
                upper = middle = lower = full(0)
                for column in range(half):
                    at = ((image * half + row) * half + column) * LANES + channel
                    corner = image * (side + 3) * line + 3 * _winning_pixel(
                        winners, at, row, column, side + 2
                    )
                    gradient = broadcast(dy, at)
                    upper = fma(load(padded, corner), gradient, upper)
                    middle = fma(load(padded, corner + line), gradient, middle)
                    lower = fma(load(padded, corner + 2 * line), gradient, lower)
                to = 3 * channel * LANES
                store(dweights, to, load(dweights, to) + upper)
                store(dweights, to + LANES, load(dweights, to + LANES) + middle)
                store(dweights, to + 2 * LANES, load(dweights, to + 2 * LANES) + lower)
