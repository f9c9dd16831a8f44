"""Launches the Triton kernels. Grids depend on shapes alone, never on timing, so sums keep one order."""

import torch
from torch import Tensor
from triton import cdiv

from harness.learn.kernels.fused import STEM, Kernels, empty_images
from harness.learn.kernels.gpu import convolution, pooling
from harness.learn.kernels.gpu.strips import LANES

PROGRAMS = 256  # a small batch is cut into strips until it has this many, about two for each multiprocessor
LEAST_ROWS = 4  # of a strip, which loads two more than it writes
_FMA = {"enable_fp_fusion": True}  # Triton's own default varies with its release


def _strips(images: Tensor) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """A grid over the images; and their number, the rows in each strip, and their side."""
    count, _, side, _ = images.shape
    tiles, rows = cdiv(count * cdiv(side, 2), LANES.value), side
    while rows >= 2 * LEAST_ROWS and tiles * cdiv(side, rows) < PROGRAMS:
        rows = cdiv(rows, 2)
    return (tiles, cdiv(side, rows)), (count, rows, side)


def _in_order(weight: Tensor) -> Tensor:
    return weight.contiguous(memory_format=torch.channels_last)


def _partials(like: Tensor, grid: tuple[int, int], outputs: int, inputs: int) -> Tensor:
    return like.new_empty((grid[0] * grid[1], (9 * inputs + 1) * outputs), dtype=torch.float32)


def _add_up(partials: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
    total = partials.sum(0)
    return total[:-outputs].view(outputs, 3, 3, -1).permute(0, 3, 1, 2), total[-outputs:]


class GpuKernels(Kernels):
    def fits(self, x: Tensor, weight: Tensor) -> bool:
        return {*weight.shape[:2]} <= {16, 32} and x.numel() < 2**29  # offsets have 32 bits

    def forward(
        self, x: Tensor, weight: Tensor, bias: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> Tensor:
        outputs, inputs = weight.shape[:2]
        grid, shape = _strips(y := empty_images(x, outputs, x.shape[2] + 2 * pad - 2))
        tensors = x, _in_order(weight), bias, skip, y
        convolution.convolve[grid](*tensors, *shape, inputs, outputs, pad, relu, **_FMA)
        return y

    def backward(
        self, x: Tensor, weight: Tensor, dy: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        (outputs, inputs), (grid, shape) = weight.shape[:2], _strips(x)
        dx, partials = torch.empty_like(x), _partials(x, grid, outputs, inputs)
        tensors = x, _in_order(weight), dy, skip, dx, partials
        warps = 4 if outputs == 16 else 8  # whose registers hold the weights' gradient
        convolution.gradients[grid](*tensors, *shape, inputs, outputs, pad, relu, num_warps=warps, **_FMA)
        return dx, *_add_up(partials, outputs)

    def pooled(self, x: Tensor, weight: Tensor, bias: Tensor, scale: float = 1) -> tuple[Tensor, Tensor]:
        (outputs, inputs), (grid, shape) = weight.shape[:2], _strips(x)
        y, winners = (empty_images(x, outputs, x.shape[2] // 2, dtype) for dtype in (self.dtype, torch.int8))
        tensors = x, _in_order(weight), bias, y, winners
        pooling.convolve_and_pool[grid](*tensors, *shape, inputs, outputs, scale, **_FMA)
        return y, winners

    def unpool(self, dy: Tensor, winners: Tensor) -> Tensor:
        count, channels, half, _ = dy.shape
        dx, programs = empty_images(dy, channels, 2 * half), cdiv(count * half * half, LANES.value)
        pooling.unpool[programs,](dy, winners, dx, count, half, channels, **_FMA)
        return dx

    def stem_forward(self, frames: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        return self.pooled(frames.permute(0, 3, 1, 2), weight, bias, 1 / 255)

    def stem_backward(self, frames: Tensor, dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
        grid, shape = _strips(frames.permute(0, 3, 1, 2))
        partials = _partials(dy, grid, *STEM[:2])
        pooling.stem_gradients[grid](frames, dy, winners, partials, *shape, 1 / 255, **_FMA)
        return _add_up(partials, STEM[0])
