"""A 3×3 convolution with its ReLU, bias and skip connection, and all its gradients in one pass."""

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
    settled,
    two_blank_rows,
)


@triton.jit
def _relu(values: tl.tensor) -> tl.tensor:
    return tl.maximum(values, 0, tl.PropagateNan.ALL).to(values.dtype)


@kernel
def convolve(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    skip: tl.tensor,
    y: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    pad: tl.constexpr,
    relu: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """y = conv(relu(x)) + bias + skip, where the ReLU and the skip are optional. `side` is y's."""
    image, pair = lanes(side)
    bands = load_bands(weight, inputs, outputs, 4 * inputs, False, y.dtype.element_ty)
    offset = tl.load(bias + tl.arange(0, 2 * outputs)[None, :] % outputs)
    begun, nearly = two_blank_rows(2 * outputs, tl.float32)
    top = tl.program_id(1) * rows
    for row in tl.range(top - 2, top + rows, num_stages=stages):  # the row that this turn completes
        at, inside = run(image, row + 2 - pad, 2 * pair - pad, count, side + 2 - 2 * pad, inputs, 4 * inputs)
        window = tl.load(x + at, inside, 0.0)
        if relu:
            window = _relu(window)
        begun, nearly, done = advance(window, bands, begun, nearly, count)
        written = tl.where(row >= top, count, 0)  # a branch would keep the skip from being loaded ahead
        at, inside = run(image, row, 2 * pair, written, side, outputs, 2 * outputs)
        if skip is not None:
            done += tl.load(skip + at, inside, 0.0)
        tl.store(y + at, done + offset, inside)


@triton.jit
def _store_gradient(
    partial: tl.tensor, band: tl.tensor, row: tl.constexpr, inputs: tl.constexpr, outputs: tl.constexpr
) -> None:
    """Each weight stands in a band twice, once for each pixel of the pair."""
    down, along = tl.arange(0, 4 * outputs)[:, None], tl.arange(0, 2 * inputs)[None, :]
    output, column = down % outputs, down // outputs
    aligned = tl.gather(band, (along // inputs + 6 - column) % 4 * outputs + output, 0)
    at = (output * 9 + row * 3 + column) * inputs + tl.arange(0, inputs)[None, :]
    tl.store(partial + at, aligned.reshape(4 * outputs, 2, inputs).sum(1), column < 3)


@kernel
def gradients(
    x: tl.tensor,
    weight: tl.tensor,
    dy: tl.tensor,
    skip: tl.tensor,
    dx: tl.tensor,
    partials: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    pad: tl.constexpr,
    relu: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """`skip` is added to dx, and `side` is x's. A row of `partials` holds the weights' part, then the bias's.

    A window of dy gives dx, and also the weights' gradient with each of the three rows of x that it touches.
    """
    image, pair = lanes(side)
    bands = load_bands(weight, outputs, inputs, 4 * outputs, True, dy.dtype.element_ty)
    begun, nearly = two_blank_rows(2 * inputs, tl.float32)
    centre, below = two_blank_rows(2 * inputs, dy.dtype.element_ty)
    dupper = tl.zeros((4 * outputs, 2 * inputs), tl.float32)
    dmiddle, dlower, dbias = dupper, dupper, tl.zeros((4 * outputs, 16), tl.float32)
    # Made inside the loop, these would reuse the shared memory of a row of x, which ptxas 12.8 miscompiles.
    ones = tl.full((LANES, 16), 1, dy.dtype.element_ty)
    top, left = tl.program_id(1) * rows, 2 * pair
    for row in tl.range(top - 2, top + rows, num_stages=stages):  # the row that this turn completes
        at, inside = run(image, row + pad, left + pad - 2, count, side + 2 * pad - 2, outputs, 4 * outputs)
        window = tl.load(dy + at, inside, 0.0)
        read, written = tl.where(row + 2 < top + rows, count, 0), tl.where(row >= top, count, 0)
        at, inside = run(image, row + 2, left, read, side, inputs, 2 * inputs)
        above, centre, below = centre, settled(below, count), tl.load(x + at, inside, 0.0)
        if relu:
            below = _relu(below)
        dupper = tl.dot(window.T, above, dupper)
        dmiddle = tl.dot(window.T, centre, dmiddle)
        dlower = tl.dot(window.T, below, dlower)
        is_own = (row + pad >= top) & (row + pad < top + rows)
        dbias = tl.where(is_own, tl.dot(window.T, ones, dbias), dbias)
        begun, nearly, done = advance(window, bands, begun, nearly, count)
        if relu:
            done = tl.where(above > 0, done, 0.0)
        at, inside = run(image, row, left, written, side, inputs, 2 * inputs)
        if skip is not None:
            done += tl.load(skip + at, inside, 0.0)
        tl.store(dx + at, done, inside)

    partial = own_row(partials, (9 * inputs + 1) * outputs)
    _store_gradient(partial, dupper, 0, inputs, outputs)
    _store_gradient(partial, dmiddle, 1, inputs, outputs)
    _store_gradient(partial, dlower, 2, inputs, outputs)
    sums = dbias.max(1).reshape(4, outputs)  # its columns are equal
    of_the_pair = tl.where((tl.arange(0, 4)[:, None] + pad) // 2 == 1, sums, 0.0)
    tl.store(partial + 9 * inputs * outputs + tl.arange(0, outputs), of_the_pair.sum(0))
