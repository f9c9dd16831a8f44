"""3×3 convolutions by Winograd's F(4×4, 3×3), as in Lavin and Gray (2016).

torch's direct convolution already runs at a CPU's peak, so the only gain left is to multiply less. Each 6×6
patch is transformed, multiplied by 36 small matrices, and transformed back into 4×4 outputs: a quarter of the
multiplications. Images are channels-last floats, with channels a multiple of 16. Sums have a fixed order.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

from harness.learn.kernels.cpu.simd import LANES, broadcast, fma, full, load, store, where_positive

BLOCK = 16  # tiles that are worked on together, which fit the cache
Shape = tuple[int, int, int, int]  # images, side of the input, side of the output, padding
kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(nogil=True, cache=True, error_model="numpy")


@kernel
def plane(channels: int) -> int:
    """Floats from one of the 36 matrices to the next. The extra vector keeps them in different cache sets."""
    return BLOCK * channels + LANES


@kernel
def _regions(scratch: int, inputs: int) -> tuple[int, int, int]:
    """The addresses of one patch, of a block's transformed inputs, and of its products."""
    spread = scratch + 4 * 36 * LANES
    return scratch, spread, spread + 4 * 36 * plane(inputs)


@kernel
def _spread(source: int, at: int, step: int, target: int, to: int, stride: int) -> None:
    """Bᵀ, on six inputs."""
    d0, d1, d2 = load(source, at), load(source, at + step), load(source, at + 2 * step)
    d3, d4, d5 = load(source, at + 3 * step), load(source, at + 4 * step), load(source, at + 5 * step)
    a, b, c, d = fma(full(-4), d2, d4), fma(full(-4), d1, d3), d4 - d2, d3 - d1
    store(target, to, fma(full(4), d0 - d2, c))
    store(target, to + stride, a + b)
    store(target, to + 2 * stride, a - b)
    store(target, to + 3 * stride, fma(full(2), d, c))
    store(target, to + 4 * stride, fma(full(-2), d, c))
    store(target, to + 5 * stride, fma(full(-4), d, d5 - d3))


@kernel
def _gather(source: int, at: int, step: int, target: int, to: int, stride: int) -> None:
    """Aᵀ, from six products to four outputs."""
    m1, m2 = load(source, at + step), load(source, at + 2 * step)
    m3, m4 = load(source, at + 3 * step), load(source, at + 4 * step)
    a, b, c, d = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    store(target, to, load(source, at) + a + c)
    store(target, to + stride, fma(full(2), d, b))
    store(target, to + 2 * stride, fma(full(4), c, a))
    store(target, to + 3 * stride, fma(full(8), d, b) + load(source, at + 5 * step))


@kernel
def _ungather(source: int, at: int, step: int, target: int, to: int, stride: int) -> None:
    """A, from the gradients of four outputs to those of six products."""
    y0, y1 = load(source, at), load(source, at + step)
    y2, y3 = load(source, at + 2 * step), load(source, at + 3 * step)
    a, b, c, d = y0 + y2, y1 + y3, fma(full(4), y2, y0), fma(full(4), y3, y1)
    store(target, to, y0)
    store(target, to + stride, a + b)
    store(target, to + 2 * stride, a - b)
    store(target, to + 3 * stride, fma(full(2), d, c))
    store(target, to + 4 * stride, fma(full(-2), d, c))
    store(target, to + 5 * stride, y3)


@kernel
def _corner(tile: int, side: int) -> tuple[int, int, int]:
    """A tile's image, and its first row and column in the output."""
    across = (side + 3) // 4
    image, rest = divmod(tile, across * across)
    return image, rest // across * 4, rest % across * 4


@kernel
def _copy_patch(
    images: int, first: int, top: int, left: int, size: int, side: int, channels: int, relu: bool, patch: int
) -> None:
    """A square of one vector of channels, with zeros beyond the image's edge."""
    for row in range(size):
        for column in range(size):
            y, x, value = top + row, left + column, full(0)
            if 0 <= y < side and 0 <= x < side:
                value = load(images, first + (y * side + x) * channels)
            store(patch, (row * 6 + column) * LANES, where_positive(value, value, full(0)) if relu else value)


@kernel
def _transform_inputs(
    x: int, shape: Shape, channels: int, relu: bool, tiles: range, out: int, patch: int
) -> None:
    _, side, out_side, pad = shape
    stride = plane(channels)
    for slot, tile in enumerate(tiles):
        image, top, left = _corner(tile, out_side)
        for lane in range(0, channels, LANES):
            _copy_patch(
                x,
                image * side * side * channels + lane,
                top - pad,
                left - pad,
                6,
                side,
                channels,
                relu,
                patch,
            )
            for column in range(6):
                _spread(patch, column * LANES, 6 * LANES, patch, column * LANES, 6 * LANES)
            for row in range(6):
                _spread(patch, row * 6 * LANES, LANES, out, row * 6 * stride + slot * channels + lane, stride)


@kernel
def _multiply(
    a: int, a_row: int, a_step: int, b: int, c: int, rows: int, depth: int, width: int, add: bool
) -> None:
    """c = a b, or c += a b, four rows and one vector at a time."""
    for row in range(0, rows, 4):
        for lane in range(0, width, LANES):
            to = row * width + lane
            c0 = c1 = c2 = c3 = full(0)
            if add:
                c0, c1, c2, c3 = (
                    load(c, to),
                    load(c, to + width),
                    load(c, to + 2 * width),
                    load(c, to + 3 * width),
                )
            for k in range(depth):
                right, at = load(b, k * width + lane), row * a_row + k * a_step
                c0 = fma(broadcast(a, at), right, c0)
                c1 = fma(broadcast(a, at + a_row), right, c1)
                c2 = fma(broadcast(a, at + 2 * a_row), right, c2)
                c3 = fma(broadcast(a, at + 3 * a_row), right, c3)
            store(c, to, c0)
            store(c, to + width, c1)
            store(c, to + 2 * width, c2)
            store(c, to + 3 * width, c3)


@kernel
def convolve(
    x: int,
    weights: int,
    bias: int,
    mask: int,
    skip: int,
    y: int,
    shape: Shape,
    inputs: int,
    outputs: int,
    relu: bool,
    scratch: int,
) -> None:
    """y = (conv(relu(x)) + bias) · (mask > 0) + skip, where an address of 0 leaves its term out."""
    images, _, side, _ = shape
    count, stride = images * ((side + 3) // 4) ** 2, plane(outputs)
    patch, spread, products = _regions(scratch, inputs)
    for first in range(0, count, BLOCK):
        tiles = range(first, min(first + BLOCK, count))
        _transform_inputs(x, shape, inputs, relu, tiles, spread, patch)
        for k in range(36):
            left, right = spread + 4 * k * plane(inputs), weights + 4 * k * inputs * outputs
            _multiply(left, inputs, 1, right, products + 4 * k * stride, len(tiles), inputs, outputs, False)
        for slot, tile in enumerate(tiles):
            image, top, left = _corner(tile, side)
            for lane in range(0, outputs, LANES):
                for column in range(6):
                    _gather(
                        products,
                        column * stride + slot * outputs + lane,
                        6 * stride,
                        patch,
                        column * LANES,
                        6 * LANES,
                    )
                offset = load(bias, lane) if bias else full(0)
                for row in range(min(4, side - top)):
                    _gather(patch, row * 6 * LANES, LANES, patch, 24 * LANES, LANES)
                    for column in range(min(4, side - left)):
                        at = ((image * side + top + row) * side + left + column) * outputs + lane
                        value = load(patch, (24 + column) * LANES) + offset
                        if mask:
                            value = where_positive(load(mask, at), value, full(0))
                        store(y, at, value + load(skip, at) if skip else value)


@kernel
def add_weight_gradient(
    x: int,
    dy: int,
    dweights: int,
    dbias: int,
    shape: Shape,
    inputs: int,
    outputs: int,
    relu: bool,
    scratch: int,
) -> None:
    """Adds to the gradients of the transformed weights and of the bias."""
    images, _, side, _ = shape
    count, stride = images * ((side + 3) // 4) ** 2, plane(outputs)
    patch, spread, products = _regions(scratch, inputs)
    for first in range(0, count, BLOCK):
        tiles = range(first, min(first + BLOCK, count))
        _transform_inputs(x, shape, inputs, relu, tiles, spread, patch)
        for slot, tile in enumerate(tiles):
            image, top, left = _corner(tile, side)
            for lane in range(0, outputs, LANES):
                _copy_patch(
                    dy, image * side * side * outputs + lane, top, left, 4, side, outputs, False, patch
                )
                for column in range(4):
                    _ungather(patch, column * LANES, 6 * LANES, patch, column * LANES, 6 * LANES)
                to = slot * outputs + lane
                for row in range(6):
                    _ungather(patch, row * 6 * LANES, LANES, products, row * 6 * stride + to, stride)
                store(
                    dbias, lane, load(dbias, lane) + load(products, 7 * stride + to)
                )  # the tile's plain sum
        for k in range(36):
            left, total = spread + 4 * k * plane(inputs), dweights + 4 * k * inputs * outputs
            _multiply(left, 1, inputs, products + 4 * k * stride, total, inputs, len(tiles), outputs, True)
