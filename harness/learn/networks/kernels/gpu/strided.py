"""The first layer of SAC's encoder: a 3×3 convolution with stride 2, straight from the frames' bytes."""

import triton
import triton.language as tl

from harness.learn.networks.kernels.gpu.strips import kernel, lanes, own_row, run

OUTPUTS = tl.constexpr(32)
RUN = tl.constexpr(32)  # values loaded from each row of a patch, which must cover three pixels


@triton.jit
def _patches(
    x: tl.tensor, row: tl.tensor, count: tl.int32, side: tl.constexpr, inputs: tl.constexpr
) -> tl.tensor:
    """For each lane's output pixel: a run from each of the three rows under it, and a blank one."""
    image, column = lanes(side)
    value = tl.arange(0, 4 * RUN)[None, :]
    line, along = 2 * row + value // RUN, 2 * column * inputs + value % RUN
    inside = (image < count) & (value < 3 * RUN) & (line < side) & (along < side * inputs)
    return tl.load(x + (image * side + line) * (side * inputs) + along, inside, 0)


@triton.jit
def _weight_offsets(inputs: tl.constexpr) -> tl.tuple:
    """Where the weight for each value of a patch and each output lies, and which values have one."""
    value, output = tl.arange(0, 4 * RUN)[:, None], tl.arange(0, OUTPUTS)[None, :]
    real = (value < 3 * RUN) & (value % RUN < 3 * inputs)
    return (output * 3 + value // RUN) * (3 * inputs) + value % RUN, real


@kernel
def convolve_strided(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    inputs: tl.constexpr,
    scale: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """y = conv(scale · x) + bias. `side` is x's."""
    image, column = lanes(side)
    at, real = _weight_offsets(inputs)
    matrix = tl.load(weight + at, real, 0.0).to(y.dtype.element_ty)
    offset = tl.load(bias + tl.arange(0, OUTPUTS)[None, :])
    top = tl.program_id(1) * rows
    for row in tl.range((top + 1) // 2, (top + rows + 1) // 2, num_stages=stages):
        done = tl.dot(_patches(x, row, count, side, inputs).to(matrix.dtype), matrix)
        to, inside = run(image, row, column, count, (side - 1) // 2, OUTPUTS, OUTPUTS)
        tl.store(y + to, done * scale + offset, inside)


@kernel
def strided_gradients(
    x: tl.tensor,
    dy: tl.tensor,
    partials: tl.tensor,
    count: tl.int32,
    rows: tl.int32,
    side: tl.constexpr,
    inputs: tl.constexpr,
    scale: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """The gradients of `convolve_strided`'s parameters. A one in each patch's blank run sums the bias's."""
    image, column = lanes(side)
    is_one = tl.arange(0, 4 * RUN) == 3 * RUN
    total = tl.zeros((4 * RUN, OUTPUTS), tl.float32)
    top = tl.program_id(1) * rows
    for row in tl.range((top + 1) // 2, (top + rows + 1) // 2, num_stages=stages):
        patches = tl.where(is_one[None, :], 1, _patches(x, row, count, side, inputs))
        to, inside = run(image, row, column, count, (side - 1) // 2, OUTPUTS, OUTPUTS)
        total = tl.dot(patches.to(dy.dtype.element_ty).T, tl.load(dy + to, inside, 0.0), total)

    partial = own_row(partials, (9 * inputs + 1) * OUTPUTS)
    at, real = _weight_offsets(inputs)
    tl.store(partial + at, total * scale, real)
    tl.store(
        partial + 9 * inputs * OUTPUTS + tl.arange(0, OUTPUTS), tl.where(is_one[:, None], total, 0.0).sum(0)
    )
