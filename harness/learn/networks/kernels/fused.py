"""Makes differentiable operations of a device's kernels, and leaves to torch whatever they do not fit."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx

from harness.errors import StageError
from harness.learn.networks.layers import Operations

STEM = (16, 3, 3, 3)  # the shape of the weights of Procgen's first layer
Gradients = tuple[Tensor | None, ...]


class Kernels(Operations, ABC):
    """The kernels trust their addresses: images reach them square, dense and channels-last."""

    is_compilable = False

    @abstractmethod
    def fits(self, x: Tensor, weight: Tensor) -> bool: ...

    @abstractmethod
    def forward(
        self, x: Tensor, weight: Tensor, bias: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> Tensor:
        """conv(relu(x)) + bias + skip"""

    @abstractmethod
    def backward(
        self, x: Tensor, weight: Tensor, dy: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of x, the weights and the bias. `skip` is added to the first."""

    @abstractmethod
    def pooled(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """pool(conv(x) + bias), and the place of each window's first maximum as 4 × row + column."""

    @abstractmethod
    def unpool(self, dy: Tensor, winners: Tensor) -> Tensor: ...

    @abstractmethod
    def stem_forward(self, frames: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """As `pooled`, on frames of shape (items, 64, 64, 3) in 0..255."""

    @abstractmethod
    def stem_backward(self, frames: Tensor, dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]: ...

    def trusts(self, name: str, x: Tensor, conv: nn.Conv2d) -> bool:
        """Whether this operation's kernels passed their self-test on this device."""
        return True

    def _takes(self, name: str, x: Tensor, conv: nn.Conv2d) -> bool:
        is_square = x.shape[1:] == (conv.in_channels, x.shape[2], x.shape[2])
        fits = is_square and x.dtype == self.dtype and len(x) > 0 and self.fits(x, conv.weight)
        is_dense_3x3 = (conv.kernel_size, conv.stride) == ((3, 3), (1, 1))
        return fits and is_dense_3x3 and self.trusts(name, x, conv)

    def convolve(self, x: Tensor, conv: nn.Conv2d, relu: bool = False) -> Tensor:
        if not self._takes("convolve_relu" if relu else "convolve", x, conv):
            return super().convolve(x, conv, relu)
        return _apply(_Convolution, self, _dense(x), conv.weight, conv.bias, conv.padding[0], relu)

    def residual(self, x: Tensor, first: nn.Conv2d, second: nn.Conv2d) -> Tensor:
        if not self._takes("residual", x, first):
            return super().residual(x, first, second)
        return _apply(_Residual, self, _dense(x), first.weight, first.bias, second.weight, second.bias)

    def shrink(self, x: Tensor, conv: nn.Conv2d) -> Tensor:
        if not (x.shape[2] in (4, 8, 16, 32, 64) and self._takes("shrink", x, conv)):
            return super().shrink(x, conv)
        return _apply(_Shrink, self, _dense(x), conv.weight, conv.bias)

    def stem(self, frames: Tensor, conv: nn.Conv2d) -> Tensor:
        is_procgens = (frames.shape[1:], conv.weight.shape, conv.weight.dtype) == (
            (64, 64, 3),
            STEM,
            torch.float32,
        )
        fits = is_procgens and 0 < len(frames) < 2**16  # offsets have 32 bits
        if frames.requires_grad or not (fits and self.trusts("stem", frames, conv)):
            return super().stem(frames, conv)
        return _apply(_Stem, self, frames.contiguous(), conv.weight, conv.bias)


def empty_images(like: Tensor, channels: int, side: int, dtype: torch.dtype | None = None) -> Tensor:
    shape, dtype = (len(like), channels, side, side), dtype or like.dtype
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=torch.channels_last)


def _dense(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _incoming(gradient: Tensor) -> Tensor:
    if torch.is_grad_enabled():  # autograd would take our gradients for constants, and say nothing
        raise StageError("the fast convolutions have no second derivative (create_graph); run with --plain")
    return _dense(gradient)


def _apply(function: Any, *arguments: Any) -> Tensor:
    """Acting on a few frames would spend a quarter of its time in autograd's bookkeeping."""
    if torch.is_grad_enabled():
        return function.apply(*arguments)
    return function.forward(FunctionCtx(), *arguments)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, kernels: Kernels, x: Tensor, weight: Tensor, bias: Tensor, pad: int, relu: bool
    ) -> Tensor:
        context.kernels, context.options = kernels, (pad, relu)
        context.save_for_backward(x, weight)
        return kernels.forward(x, weight, bias, pad, relu)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Gradients:
        gradients = context.kernels.backward(*context.saved_tensors, _incoming(dy), *context.options)
        return None, *gradients, None, None


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kernels: Kernels, x: Tensor, *parameters: Tensor) -> Tensor:
        first, first_bias, second, second_bias = parameters
        hidden, context.kernels = kernels.forward(x, first, first_bias, 1, True), kernels
        context.save_for_backward(x, first, hidden, second)
        return kernels.forward(hidden, second, second_bias, 1, True, skip=x)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Gradients:
        (x, first, hidden, second), dy = context.saved_tensors, _incoming(dy)
        dhidden, *dsecond = context.kernels.backward(hidden, second, dy, 1, True)
        return None, *context.kernels.backward(x, first, dhidden, 1, True, skip=dy), *dsecond


class _Shrink(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kernels: Kernels, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        (y, winners), context.kernels = kernels.pooled(x, weight, bias), kernels
        context.save_for_backward(x, weight, winners)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Gradients:
        (x, weight, winners), kernels = context.saved_tensors, context.kernels
        return None, *kernels.backward(x, weight, kernels.unpool(_incoming(dy), winners), 1, False)


class _Stem(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kernels: Kernels, frames: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        (y, winners), context.kernels = kernels.stem_forward(frames, weight, bias), kernels
        context.save_for_backward(frames, winners)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Gradients:
        frames, winners = context.saved_tensors
        return None, None, *context.kernels.stem_backward(frames, _incoming(dy), winners)
