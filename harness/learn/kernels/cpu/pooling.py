"""The first convolution, which has three input channels, and max-pooling, each with its gradient."""

from harness.learn.kernels.simd import LANES, broadcast, fma, full, load, store, where_positive
from harness.learn.kernels.winograd import kernel


@kernel
def convolve(padded: int, weights: int, bias: int, y: int, images: int, side: int) -> None:
    """From 3 channels to 16, four pixels at a time. `padded` has a border of one pixel."""
    line = 3 * (side + 2)
    for image in range(images):
        for row in range(side):
            for column in range(0, side, 4):
                y0 = y1 = y2 = y3 = load(bias, 0)
                corner = (image * (side + 2) + row) * line + 3 * column
                for down in range(3):
                    for along in range(9):
                        weight, at = load(weights, (9 * down + along) * LANES), corner + down * line + along
                        y0 = fma(broadcast(padded, at), weight, y0)
                        y1 = fma(broadcast(padded, at + 3), weight, y1)
                        y2 = fma(broadcast(padded, at + 6), weight, y2)
                        y3 = fma(broadcast(padded, at + 9), weight, y3)
                to = ((image * side + row) * side + column) * LANES
                store(y, to, y0)
                store(y, to + LANES, y1)
                store(y, to + 2 * LANES, y2)
                store(y, to + 3 * LANES, y3)


@kernel
def add_weight_gradient(padded: int, dy: int, dweights: int, images: int, side: int) -> None:
    """`dweights` has a row for each of the 27 taps, and a last one for the bias."""
    line = 3 * (side + 2)
    for image in range(images):
        for row in range(side):
            first = (image * side + row) * side * LANES
            for tap in range(0, 27, 3):
                at = (image * (side + 2) + row + tap // 9) * line + tap % 9
                red = green = blue = total = full(0)
                for column in range(side):
                    gradient = load(dy, first + column * LANES)
                    red = fma(broadcast(padded, at + 3 * column), gradient, red)
                    green = fma(broadcast(padded, at + 3 * column + 1), gradient, green)
                    blue = fma(broadcast(padded, at + 3 * column + 2), gradient, blue)
                    total = total + gradient
                store(dweights, tap * LANES, load(dweights, tap * LANES) + red)
                store(dweights, (tap + 1) * LANES, load(dweights, (tap + 1) * LANES) + green)
                store(dweights, (tap + 2) * LANES, load(dweights, (tap + 2) * LANES) + blue)
            store(dweights, 27 * LANES, load(dweights, 27 * LANES) + total)


@kernel
def pool(x: int, y: int, winners: int, images: int, side: int, channels: int) -> None:
    """3×3 windows with stride 2 on an even side. `winners` gets the place of each window's first maximum."""
    half = side // 2
    for image in range(images):
        for row in range(half):
            for column in range(half):
                for lane in range(0, channels, LANES):
                    corner = ((image * side + 2 * row) * side + 2 * column) * channels + lane
                    best, winner = load(x, corner), full(0)
                    for down in range(min(3, side - 2 * row)):
                        for along in range(min(3, side - 2 * column)):
                            value = load(x, corner + (down * side + along) * channels)
                            winner = where_positive(value - best, full(3 * down + along), winner)
                            best = where_positive(value - best, value, best)
                    to = ((image * half + row) * half + column) * channels + lane
                    store(y, to, best)
                    store(winners, to, winner)


@kernel
def unpool(dy: int, winners: int, dx: int, images: int, side: int, channels: int) -> None:
    half = side // 2
    for image in range(images):
        for at in range(0, side * side * channels, LANES):
            store(dx, image * side * side * channels + at, full(0))
        for row in range(half):
            for column in range(half):
                for lane in range(0, channels, LANES):
                    corner = ((image * side + 2 * row) * side + 2 * column) * channels + lane
                    at = ((image * half + row) * half + column) * channels + lane
                    gradient, winner = load(dy, at), load(winners, at)
                    for down in range(min(3, side - 2 * row)):
                        for along in range(min(3, side - 2 * column)):
                            to, miss = (
                                corner + (down * side + along) * channels,
                                winner - full(3 * down + along),
                            )
                            share = where_positive(fma(miss, miss, full(0)), full(0), gradient)
                            store(dx, to, load(dx, to) + share)
