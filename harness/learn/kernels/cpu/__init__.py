"""The CPU's kernels as differentiable functions of channels-last images."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from harness.learn import layers
from harness.learn.kernels import stem, winograd
from harness.learn.kernels.simd import LANES

_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]).double() / 24
_TRANSFORM = torch.kron(_G, _G).float()  # from a kernel's 9 taps to its 36 factors
_MIRRORED = _TRANSFORM.flip(1)


def _dense(images: Tensor) -> Tensor:
    """The kernels trust their addresses, so every image passes through here."""
    assert (
        images.dtype == torch.float32 and images.shape[2] == images.shape[3] and images.shape[1] % LANES == 0
    )
    return images.contiguous(memory_format=torch.channels_last)


def _addresses(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def _scratch(inputs: int, outputs: int) -> Tensor:
    return torch.empty(36 * (3 * LANES + winograd.BLOCK * (inputs + outputs)))


def _convolve(
    x: Tensor,
    factors: Tensor,
    pad: int,
    relu: bool,
    bias: Tensor | None,
    mask: Tensor | None,
    skip: Tensor | None,
) -> Tensor:
    count, inputs, side, _ = x.shape
    outputs, out_side = factors.shape[1] // inputs, side + 2 * pad - 2
    y = torch.empty((count, outputs, out_side, out_side), memory_format=torch.channels_last)
    assert all(other is None or other.shape == y.shape for other in (mask, skip))
    scratch = _scratch(inputs, outputs)
    addresses = _addresses(x, factors, bias, mask, skip, y)
    winograd.convolve(*addresses, (count, side, out_side, pad), inputs, outputs, relu, scratch.data_ptr())
    return y


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor | None, pad: int, relu: bool
    ) -> Tensor:
        assert weight.shape == (len(bias), x.shape[1], 3, 3) and len(bias) % LANES == 0
        context.save_for_backward(x := _dense(x), weight)
        context.pad, context.relu, context.skips = pad, relu, skip is not None
        factors = _TRANSFORM @ weight.permute(2, 3, 1, 0).reshape(9, -1)
        return _convolve(x, factors, pad, relu, bias, None, None if skip is None else _dense(skip))

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy, dx = context.saved_tensors, _dense(dy), None
        (outputs, inputs), pad, relu = weight.shape[:2], context.pad, context.relu
        if context.needs_input_grad[0]:
            factors = _MIRRORED @ weight.permute(2, 3, 0, 1).reshape(9, -1)
            dx = _convolve(dy, factors, 2 - pad, False, None, x if relu else None, None)
        dfactors, dbias, scratch = (
            torch.zeros(36, inputs * outputs),
            torch.zeros(outputs),
            _scratch(inputs, outputs),
        )
        addresses = _addresses(x, dy, dfactors, dbias)
        shape = len(x), x.shape[2], dy.shape[2], pad
        winograd.add_weight_gradient(*addresses, shape, inputs, outputs, relu, scratch.data_ptr())
        dweight = (_TRANSFORM.T @ dfactors).view(3, 3, inputs, outputs).permute(3, 2, 0, 1)
        return dx, dweight, dbias, dy if context.skips else None, None, None


class _FirstConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        count, _, side, _ = x.shape
        context.save_for_backward(
            padded := functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).contiguous()
        )
        taps = weight.permute(2, 3, 1, 0).contiguous()
        y = torch.empty((count, LANES, side, side), memory_format=torch.channels_last)
        stem.convolve(*_addresses(padded, taps, bias, y), count, side)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        [padded], dy, rows = context.saved_tensors, _dense(dy), torch.zeros(28, LANES)
        stem.add_weight_gradient(*_addresses(padded, dy, rows), len(dy), dy.shape[2])
        return None, rows[:27].view(3, 3, 3, LANES).permute(3, 2, 0, 1), rows[27]


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        count, channels, side, _ = (x := _dense(x)).shape
        shape = count, channels, side // 2, side // 2
        y, winners = (torch.empty(shape, memory_format=torch.channels_last) for _ in range(2))
        stem.pool(*_addresses(x, y, winners), count, side, channels)
        context.save_for_backward(winners)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Tensor:
        count, channels, half, _ = (dy := _dense(dy)).shape
        dx = torch.empty((count, channels, 2 * half, 2 * half), memory_format=torch.channels_last)
        stem.unpool(*_addresses(dy, *context.saved_tensors, dx), count, 2 * half, channels)
        return dx


def _apply(function: Any, *arguments: Any) -> Tensor:
    """Acting on a few frames would spend a quarter of its time in autograd's bookkeeping."""
    return (
        function.apply(*arguments) if torch.is_grad_enabled() else function.forward(FunctionCtx(), *arguments)
    )


def convolve(x: Tensor, weight: Tensor, bias: Tensor, skip: Tensor | None, pad: int, relu: bool) -> Tensor:
    if x.shape[1] % LANES == 0:
        return _apply(_Convolution, x, weight, bias, skip, pad, relu)
    is_first = x.shape[1:] == (3, 64, 64) and weight.shape == (LANES, 3, 3, 3) and x.dtype == torch.float32
    if is_first and pad == 1 and skip is None and not (relu or x.requires_grad):
        return _apply(_FirstConvolution, x, weight, bias)
    return layers.convolve(x, weight, bias, skip, pad, relu)


def pool(x: Tensor) -> Tensor:
    return layers.pool(x) if x.shape[2] % 2 else _apply(_Pool, x)
