"""3×3 convolutions by Winograd's F(4×4, 3×3), as in Lavin and Gray (2016).

torch's direct convolution already runs at a CPU's peak, so the only gain left is to multiply less. Each 6×6
patch is transformed, multiplied by 36 small matrices, and transformed back into 4×4 outputs: a quarter of the
multiplications. Images are channels-last floats, with channels a multiple of 16. Sums have a fixed order.

Sixteen tiles are worked on together. Their transforms are kept as one stack of 36 planes for each vector of
channels, and a plane has a row for each tile. So the inner loops have the same strides in every layer.
"""

from harness.learn.networks.kernels.cpu.simd import (
    LANES,
    ROWS,
    Vector,
    add_outer,
    fma,
    full,
    inlined,
    kernel,
    load,
    load_rows,
    prefetch,
    repeat,
    store,
    store_rows,
    where_positive,
)

BLOCK = 16  # tiles
PLANE = (BLOCK + 1) * LANES  # floats; the spare row keeps the planes in different cache sets
STACK = 36 * PLANE
PATCH = 36 * LANES
Shape = tuple[int, int, int, int]  # images, side of the input, side of the output, padding
Vectors = tuple[Vector, ...]


@inlined
def _spread(d: Vectors) -> Vectors:
    """Bᵀ, on six inputs."""
    d0, d1, d2, d3, d4, d5 = d
    a, b, c, e = fma(full(-4), d2, d4), fma(full(-4), d1, d3), d4 - d2, d3 - d1
    first, last = fma(full(4), d0 - d2, c), fma(full(-4), e, d5 - d3)
    return first, a + b, a - b, fma(full(2), e, c), fma(full(-2), e, c), last


@inlined
def _gather(m: Vectors) -> Vectors:
    """Aᵀ, from six products to four outputs."""
    m0, m1, m2, m3, m4, m5 = m
    a, b, c, d = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return m0 + a + c, fma(full(2), d, b), fma(full(4), c, a), fma(full(8), d, b) + m5


@inlined
def _ungather(y: Vectors) -> Vectors:
    """A, from the gradients of four outputs to those of six products."""
    y0, y1, y2, y3 = y[:4]
    a, b, c, d = y0 + y2, y1 + y3, fma(full(4), y2, y0), fma(full(4), y3, y1)
    return y0, a + b, a - b, fma(full(2), d, c), fma(full(-2), d, c), y3


@inlined
def _load_six(base: int, at: int, step: int) -> Vectors:
    a, b, c = load(base, at), load(base, at + step), load(base, at + 2 * step)
    return a, b, c, load(base, at + 3 * step), load(base, at + 4 * step), load(base, at + 5 * step)


@inlined
def _store_six(base: int, at: int, step: int, values: Vectors) -> None:
    store(base, at, values[0])
    store(base, at + step, values[1])
    store(base, at + 2 * step, values[2])
    store(base, at + 3 * step, values[3])
    store(base, at + 4 * step, values[4])
    store(base, at + 5 * step, values[5])


@inlined
def _column(image: int, top: int, left: int, side: int, channels: int, relu: bool) -> Vectors:
    """Six pixels downwards, with zeros beyond the image's edge."""
    height = side if 0 <= left < side else 0

    def pixel(row: int) -> Vector:
        value = load(image, (row * side + left) * channels) if 0 <= row < height else full(0)
        return where_positive(value, value, full(0)) if relu else value

    return pixel(top), pixel(top + 1), pixel(top + 2), pixel(top + 3), pixel(top + 4), pixel(top + 5)


@inlined
def _corner(tile: int, side: int) -> tuple[int, int, int]:
    """A tile's image, and its first row and column in the output."""
    across = (side + 3) // 4
    image, rest = divmod(tile, across * across)
    return image, rest // across * 4, rest % across * 4


@inlined
def _regions(scratch: int, inputs: int) -> tuple[int, int, int]:
    """The addresses of one patch, of a block's transformed inputs, and of its products."""
    spread = scratch + 4 * PATCH
    return scratch, spread, spread + 4 * STACK * (inputs // LANES)


@inlined
def _transform(
    x: int, size: int, shape: Shape, channels: int, relu: bool, tiles: range, out: int, patch: int
) -> None:
    """From patches of inputs, whose size is 6, or of the outputs' gradients, whose size is 4."""
    _, side, out_side, pad = shape

    def widen(values: Vectors) -> Vectors:
        return _spread(values) if size == 6 else _ungather(values)

    for slot, tile in enumerate(tiles):
        image, top, left = _corner(tile, out_side)
        for stack in range(channels // LANES):
            source = x + 4 * (image * side * side * channels + stack * LANES)
            for column in range(size):
                pixels = _column(source, top - pad, left - pad + column, side, channels, relu)
                _store_six(patch, column * LANES, 6 * LANES, widen(pixels))
            for row in range(6):
                to = stack * STACK + row * 6 * PLANE + slot * LANES
                _store_six(out, to, PLANE, widen(_load_six(patch, row * 6 * LANES, LANES)))


@inlined
def _multiply(spread: int, weights: int, products: int, tiles: int, inputs: int, outputs: int) -> None:
    """One plane."""
    for stack in range(outputs // LANES):
        for slot in range(0, tiles, ROWS):
            sums = repeat(full(0))
            for source in range(inputs // LANES):
                factors = spread + 4 * (source * STACK + slot * LANES)
                first = (source * outputs + stack) * LANES
                for lane in range(LANES):
                    sums = add_outer(sums, factors + 4 * lane, LANES, load(weights, first + lane * outputs))
            store_rows(products + 4 * (stack * STACK + slot * LANES), LANES, sums)


@inlined
def _correlate(spread: int, products: int, dweights: int, tiles: int, inputs: int, outputs: int) -> None:
    """Adds to one plane's gradient."""
    for stack in range(outputs // LANES):
        for channel in range(0, inputs, ROWS):
            to = dweights + 4 * (channel * outputs + stack * LANES)
            factors = spread + 4 * (channel // LANES * STACK + channel % LANES)
            sums = load_rows(to, outputs)
            for slot in range(tiles):
                gradient = load(products, stack * STACK + slot * LANES)
                sums = add_outer(sums, factors + 4 * slot * LANES, 1, gradient)
            store_rows(to, outputs, sums)


@inlined
def _fetch(images: int, pixel: int, channels: int, plane: int) -> None:
    """One plane's share of a block of pixels. Memory would stand idle while planes are multiplied."""
    if images and 8 * plane < 16 * BLOCK:
        first = (pixel + 8 * plane) * channels
        for at in range(first, first + 8 * channels, LANES):
            prefetch(images, at)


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
    images, in_side, side, _ = shape
    across = (side + 3) // 4
    count = images * across**2
    patch, spread, products = _regions(scratch, inputs)

    def finish(value: Vector, at: int) -> None:
        if mask:
            value = where_positive(load(mask, at), value, full(0))
        store(y, at, value + load(skip, at) if skip else value)

    for first in range(0, count, BLOCK):
        tiles = range(first, min(first + BLOCK, count))
        _transform(x, 6, shape, inputs, relu, tiles, spread, patch)
        here, ahead = first * side**2 // across**2, tiles.stop * in_side**2 // across**2 + in_side
        for plane in range(36):
            _fetch(x, ahead, inputs, plane)
            for later in (mask, skip, y):
                _fetch(later, here, outputs, plane)
            at, factors = 4 * plane * PLANE, weights + 4 * plane * inputs * outputs
            _multiply(spread + at, factors, products + at, len(tiles), inputs, outputs)
        for slot, tile in enumerate(tiles):
            image, top, left = _corner(tile, side)
            for stack in range(outputs // LANES):
                for column in range(6):
                    at = stack * STACK + column * PLANE + slot * LANES
                    a, b, c, d = _gather(_load_six(products, at, 6 * PLANE))
                    store(patch, column * LANES, a)
                    store(patch, (6 + column) * LANES, b)
                    store(patch, (12 + column) * LANES, c)
                    store(patch, (18 + column) * LANES, d)
                offset = load(bias, stack * LANES) if bias else full(0)
                for row in range(min(4, side - top)):
                    a, b, c, d = _gather(_load_six(patch, row * 6 * LANES, LANES))
                    at = ((image * side + top + row) * side + left) * outputs + stack * LANES
                    finish(a + offset, at)
                    if left + 1 < side:
                        finish(b + offset, at + outputs)
                    if left + 2 < side:
                        finish(c + offset, at + 2 * outputs)
                    if left + 3 < side:
                        finish(d + offset, at + 3 * outputs)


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
    images, in_side, side, _ = shape
    across = (side + 3) // 4
    count = images * across**2
    patch, spread, products = _regions(scratch, inputs)
    for first in range(0, count, BLOCK):
        tiles = range(first, min(first + BLOCK, count))
        _transform(x, 6, shape, inputs, relu, tiles, spread, patch)
        _transform(dy, 4, (images, side, side, 0), outputs, False, tiles, products, patch)
        for stack in range(outputs // LANES):
            total = load(dbias, stack * LANES)
            for slot in range(len(tiles)):  # plane 7 holds each tile's plain sum
                total = total + load(products, stack * STACK + 7 * PLANE + slot * LANES)
            store(dbias, stack * LANES, total)
        for plane in range(36):
            _fetch(x, tiles.stop * in_side**2 // across**2 + in_side, inputs, plane)
            _fetch(dy, tiles.stop * side**2 // across**2, outputs, plane)
            at, total = 4 * plane * PLANE, dweights + 4 * plane * inputs * outputs
            _correlate(spread + at, products + at, total, len(tiles), inputs, outputs)
