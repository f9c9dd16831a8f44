"""Triton kernels for convolution and pooling on channels-last images, as differentiable functions.

A convolution is an implicit matrix product, with its ReLU, bias and residual fused. Gradients use no atomic
additions, so they repeat exactly. These kernels are checked in Triton's interpreter and compile for an H100,
but have not run on a GPU: HARNESS_TRITON=1 turns them on.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from harness.learn import layers

PIXELS = 128  # that one program works on at a time
MAX_PARTIAL_SUMS = 256


@triton.jit
def _place(pixels: tl.tensor, side: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    return pixels // (side * side), pixels // side % side, pixels % side


@triton.jit
def _patches(
    x: tl.tensor,
    pixels: tl.tensor,
    count: tl.int32,
    chunk: tl.int32,
    side: tl.constexpr,
    pad: tl.constexpr,
    inputs: tl.constexpr,
    depth: tl.constexpr,
    relu: tl.constexpr,
) -> tl.tensor:
    """`depth` of the 9 × `inputs` values under each output pixel: one tap, or all for a first layer."""
    image, row, column = _place(pixels[:, None], side + 2 * pad - 2)
    if depth == inputs:
        tap, channel = chunk, tl.arange(0, depth)[None, :]
    else:
        tap, channel = tl.arange(0, depth)[None, :] // inputs, tl.arange(0, depth)[None, :] % inputs
    row, column = row + tap // 3 - pad, column + tap % 3 - pad
    inside = (pixels[:, None] < count) & (row >= 0) & (row < side) & (column >= 0) & (column < side)
    if depth != inputs:
        inside &= tap < 9
    values = tl.load(x + ((image * side + row) * side + column) * inputs + channel, inside, 0.0)
    return tl.where(values < 0, 0.0, values).to(values.dtype) if relu else values


@triton.jit
def _convolve(
    x: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    mask: tl.tensor,
    skip: tl.tensor,
    y: tl.tensor,
    count: tl.int32,
    side: tl.constexpr,
    pad: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    depth: tl.constexpr,
    relu: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """y = (conv(relu(x)) + bias) · (mask > 0) + skip, where None leaves its term out."""
    pixels, channels = tl.program_id(0) * size + tl.arange(0, size), tl.arange(0, outputs)[None, :]
    total = tl.zeros((size, outputs), tl.float32)
    for chunk in tl.static_range((9 * inputs + depth - 1) // depth):
        rows = chunk * depth + tl.arange(0, depth)[:, None]
        factors = tl.load(weights + rows * outputs + channels, rows < 9 * inputs, 0.0)
        total = tl.dot(_patches(x, pixels, count, chunk, side, pad, inputs, depth, relu), factors, total)
    at, real = pixels[:, None] * outputs + channels, pixels[:, None] < count
    if bias is not None:
        total += tl.load(bias + channels)
    if mask is not None:
        total = tl.where(tl.load(mask + at, real, 0.0) > 0, total, 0.0)
    if skip is not None:
        total += tl.load(skip + at, real, 0.0)
    tl.store(y + at, total, real)


@triton.jit
def _weight_gradient(
    x: tl.tensor,
    dy: tl.tensor,
    partials: tl.tensor,
    count: tl.int32,
    side: tl.constexpr,
    pad: tl.constexpr,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    depth: tl.constexpr,
    relu: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """Each program sums one chunk of the gradient over its share of the pixels. A last row is the bias's."""
    chunk, part, channels = tl.program_id(0), tl.program_id(1), tl.arange(0, outputs)[None, :]
    total, plain = tl.zeros((depth, outputs), tl.float32), tl.zeros((size, outputs), tl.float32)
    for first in range(part * size, count, tl.num_programs(1) * size):
        pixels = first + tl.arange(0, size)
        gradients = tl.load(dy + pixels[:, None] * outputs + channels, pixels[:, None] < count, 0.0)
        patches = _patches(x, pixels, count, chunk, side, pad, inputs, depth, relu)
        total = tl.dot(tl.trans(patches), gradients, total)
        plain += gradients
    rows, own = chunk * depth + tl.arange(0, depth)[:, None], partials + part * (9 * inputs + 1) * outputs
    tl.store(own + rows * outputs + channels, total, rows < 9 * inputs)
    if chunk == 0:
        tl.store(own + 9 * inputs * outputs + channels, tl.sum(plain, 0)[None, :])


@triton.jit
def _pool(
    x: tl.tensor,
    y: tl.tensor,
    winners: tl.tensor,
    count: tl.int32,
    side: tl.constexpr,
    width: tl.constexpr,
    size: tl.constexpr,
) -> None:
    pixels, channels = tl.program_id(0) * size + tl.arange(0, size)[:, None], tl.arange(0, width)[None, :]
    image, row, column = _place(pixels, side // 2)
    best, winner = tl.full((size, width), -float("inf"), tl.float32), tl.zeros((size, width), tl.int32)
    for tap in tl.static_range(9):
        down, along = 2 * row + tap // 3, 2 * column + tap % 3
        inside = (pixels < count) & (down < side) & (along < side)
        value = tl.load(x + ((image * side + down) * side + along) * width + channels, inside, -float("inf"))
        winner, best = tl.where(value > best, tap, winner), tl.maximum(best, value, tl.PropagateNan.ALL)
    tl.store(y + pixels * width + channels, best, pixels < count)
    tl.store(winners + pixels * width + channels, winner, pixels < count)


@triton.jit
def _unpool(
    dy: tl.tensor,
    winners: tl.tensor,
    dx: tl.tensor,
    count: tl.int32,
    side: tl.constexpr,
    width: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """Each input pixel asks the up to four windows over it whether it won."""
    pixels, channels = tl.program_id(0) * size + tl.arange(0, size)[:, None], tl.arange(0, width)[None, :]
    image, row, column = _place(pixels, side)
    total = tl.zeros((size, width), tl.float32)
    for window in tl.static_range(4):
        top, left = row // 2 - window // 2, column // 2 - window % 2
        down, along = row - 2 * top, column - 2 * left
        covers = (pixels < count) & (top >= 0) & (left >= 0) & (down < 3) & (along < 3)
        at = ((image * (side // 2) + top) * (side // 2) + left) * width + channels
        total += tl.where(
            tl.load(winners + at, covers, -1) == 3 * down + along, tl.load(dy + at, covers, 0.0), 0.0
        )
    tl.store(dx + pixels * width + channels, total, pixels < count)


def _dense(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _empty(like: Tensor, channels: int, side: int, dtype: torch.dtype | None = None) -> Tensor:
    return like.new_empty((len(like), side, side, channels), dtype=dtype).permute(0, 3, 1, 2)


def _pixels(images: Tensor) -> int:
    return images.numel() // images.shape[1]


def _geometry(x: Tensor, pad: int, outputs: int, relu: bool) -> tuple[Any, ...]:
    inputs = x.shape[1]
    return x.shape[2], pad, inputs, outputs, 32 if inputs == 3 else inputs, relu, PIXELS


def _forward(x: Tensor, taps: Tensor, pad: int, relu: bool, *epilogue: Tensor | None) -> Tensor:
    """`taps` has shape (3, 3, inputs, outputs)."""
    y = _empty(x, taps.shape[3], x.shape[2] + 2 * pad - 2)
    weights, geometry = taps.to(x.dtype).contiguous(), _geometry(x, pad, y.shape[1], relu)
    _convolve[triton.cdiv(_pixels(y), PIXELS),](x, weights, *epilogue, y, _pixels(y), *geometry)
    return y


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor | None, pad: int, relu: bool
    ) -> Tensor:
        context.save_for_backward(x := _dense(x), weight)
        context.pad, context.relu, context.skips = pad, relu, skip is not None
        return _forward(
            x, weight.permute(2, 3, 1, 0), pad, relu, bias, None, None if skip is None else _dense(skip)
        )

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy, dx = context.saved_tensors, _dense(dy), None
        (outputs, inputs), pad, relu = weight.shape[:2], context.pad, context.relu
        if context.needs_input_grad[0]:
            dx = _forward(
                dy, weight.flip(2, 3).permute(2, 3, 0, 1), 2 - pad, False, None, x if relu else None, None
            )
        grid = 1 if inputs == 3 else 9, min(triton.cdiv(_pixels(dy), PIXELS), MAX_PARTIAL_SUMS)
        partials = weight.new_empty((grid[1], 9 * inputs + 1, outputs))
        _weight_gradient[grid](x, dy, partials, _pixels(dy), *_geometry(x, pad, outputs, relu))
        rows = partials.sum(0)
        dweight = rows[:-1].view(3, 3, inputs, outputs).permute(3, 2, 0, 1)
        return dx, dweight, rows[-1], dy if context.skips else None, None, None


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        _, channels, side, _ = (x := _dense(x)).shape
        y, winners = _empty(x, channels, side // 2), _empty(x, channels, side // 2, torch.int8)
        _pool[triton.cdiv(_pixels(y), PIXELS),](x, y, winners, _pixels(y), side, channels, PIXELS)
        context.save_for_backward(winners)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Tensor:
        channels, side, [winners] = dy.shape[1], 2 * dy.shape[2], context.saved_tensors
        dx = _empty(dy, channels, side)
        _unpool[triton.cdiv(_pixels(dx), PIXELS),](
            _dense(dy), winners, dx, _pixels(dx), side, channels, PIXELS
        )
        return dx


def convolve(x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor | None, pad: int, relu: bool) -> Tensor:
    fits = x.shape[1] in (16, 32, 64) or (x.shape[1] == 3 and not x.requires_grad)
    if fits and _pixels(x) * max(weight.shape[:2]) < 2**31:  # offsets have 32 bits
        return _Convolution.apply(x, weight, bias, skip, pad, relu)
    return layers.convolve(x, weight, bias, skip, pad, relu)


def pool(x: Tensor) -> Tensor:
    return _Pool.apply(x) if x.shape[2] % 2 == 0 and x.numel() < 2**31 else layers.pool(x)
