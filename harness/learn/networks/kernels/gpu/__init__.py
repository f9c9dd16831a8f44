"""The convolutions of an H100 or H200, in Triton."""

import torch
from torch import Tensor
from triton import cdiv

from harness.learn.networks.kernels.fused import STEM, Kernels, empty_images
from harness.learn.networks.kernels.gpu import convolution, pooling
from harness.learn.networks.kernels.gpu.launches import KernelCall
from harness.learn.networks.kernels.gpu.strips import LANES


def _in_order(weight: Tensor) -> Tensor:
    return weight.contiguous(memory_format=torch.channels_last)


def _partials(like: Tensor, launch: KernelCall, outputs: int, inputs: int) -> Tensor:
    return like.new_empty((launch.programs, (9 * inputs + 1) * outputs), dtype=torch.float32)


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
        y = empty_images(x, outputs, x.shape[2] + 2 * pad - 2)
        launch = KernelCall(convolution.convolve, inputs, y)
        launch((x, _in_order(weight), bias, skip, y), inputs, outputs, pad, relu)
        return y

    def backward(
        self, x: Tensor, weight: Tensor, dy: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        outputs, inputs = weight.shape[:2]
        launch = KernelCall(convolution.gradients, outputs, x)
        dx, partials = torch.empty_like(x), _partials(x, launch, outputs, inputs)
        launch((x, _in_order(weight), dy, skip, dx, partials), inputs, outputs, pad, relu)
        return dx, *_add_up(partials, outputs)

    def pooled(self, x: Tensor, weight: Tensor, bias: Tensor, scale: float = 1) -> tuple[Tensor, Tensor]:
        outputs, inputs = weight.shape[:2]
        y, winners = (empty_images(x, outputs, x.shape[2] // 2, dtype) for dtype in (self.dtype, torch.int8))
        launch = KernelCall(pooling.convolve_and_pool, inputs, x)
        launch((x, _in_order(weight), bias, y, winners), inputs, outputs, scale)
        return y, winners

    def unpool(self, dy: Tensor, winners: Tensor) -> Tensor:
        count, channels, half, _ = dy.shape
        dx, programs = empty_images(dy, channels, 2 * half), cdiv(count * half * half, LANES.value)
        pooling.unpool[programs,](dy, winners, dx, count, half, channels)
        return dx

    def stem_forward(self, frames: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        return self.pooled(frames.permute(0, 3, 1, 2), weight, bias, 1 / 255)

    def stem_backward(self, frames: Tensor, dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
        launch = KernelCall(pooling.stem_gradients, STEM[1], frames.permute(0, 3, 1, 2))
        partials = _partials(dy, launch, *STEM[:2])
        launch((frames, dy, winners, partials), 1 / 255)
        return _add_up(partials, STEM[0])
