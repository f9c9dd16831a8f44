"""Calls the CPU's kernels."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from harness.learn.networks.kernels.cpu import pooling, winograd
from harness.learn.networks.kernels.cpu.simd import LANES
from harness.learn.networks.kernels.fused import Kernels, empty_images

_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]).double() / 24
_TRANSFORM = torch.kron(_G, _G).float()  # from a kernel's 9 taps to its 36 factors
_MIRRORED = _TRANSFORM.flip(1)


def _addresses(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def _scratch(inputs: int, outputs: int) -> Tensor:
    return torch.empty(winograd.PATCH + winograd.STACK * (inputs + outputs) // LANES)


@lru_cache(maxsize=256)
def _last_transform(address: int, mirrored: bool) -> list[tuple[object, Tensor]]:
    return [(None, torch.empty(0))]


def _factors(weight: Tensor, mirrored: bool) -> Tensor:
    """The slices of a batch share them. Adam writes past torch's version counters, so the bytes decide."""
    memo = _last_transform(weight.data_ptr(), mirrored)
    content = weight.shape, weight.detach().numpy().transpose(0, 2, 3, 1).tobytes()
    known, factors = memo[0]
    if content != known:
        matrix, order = (_MIRRORED, (2, 3, 0, 1)) if mirrored else (_TRANSFORM, (2, 3, 1, 0))
        factors = matrix @ weight.detach().permute(order).reshape(9, -1)
        memo[0] = content, factors
    return factors


def _convolve(x: Tensor, factors: Tensor, pad: int, relu: bool, *epilogue: Tensor | None) -> Tensor:
    count, inputs, side, _ = x.shape
    outputs, out_side = factors.shape[1] // inputs, side + 2 * pad - 2
    y, scratch = empty_images(x, outputs, out_side), _scratch(inputs, outputs)
    addresses = _addresses(x, factors, *epilogue, y)
    winograd.convolve(*addresses, (count, side, out_side, pad), inputs, outputs, relu, scratch.data_ptr())
    return y


def _padded(frames: Tensor) -> Tensor:
    """A border of one pixel, and a spare row below it for vectors that reach beyond the last pixel."""
    return functional.pad(frames, (0, 0, 1, 1, 1, 2)).float()


class CpuKernels(Kernels):
    def fits(self, x: Tensor, weight: Tensor) -> bool:
        return weight.shape[0] % LANES == weight.shape[1] % LANES == 0

    def forward(
        self, x: Tensor, weight: Tensor, bias: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> Tensor:
        return _convolve(x, _factors(weight, False), pad, relu, bias, None, skip)

    def backward(
        self, x: Tensor, weight: Tensor, dy: Tensor, pad: int, relu: bool, skip: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        outputs, inputs = weight.shape[:2]
        factors = _factors(weight, True)
        dx = _convolve(dy, factors, 2 - pad, False, None, x if relu else None, skip)
        dfactors, dbias = torch.zeros_like(factors), torch.zeros(outputs)
        shape, scratch = (len(x), x.shape[2], dy.shape[2], pad), _scratch(inputs, outputs)
        addresses = _addresses(x, dy, dfactors, dbias)
        winograd.add_weight_gradient(*addresses, shape, inputs, outputs, relu, scratch.data_ptr())
        return dx, (_TRANSFORM.T @ dfactors).view(3, 3, inputs, outputs).permute(3, 2, 0, 1), dbias

    def pooled(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        count, channels, side, _ = (whole := self.forward(x, weight, bias, 1, False)).shape
        y, winners = (empty_images(x, channels, side // 2) for _ in range(2))
        pooling.pool(*_addresses(whole, y, winners), count, side, channels)
        return y, winners

    def unpool(self, dy: Tensor, winners: Tensor) -> Tensor:
        count, channels, half, _ = dy.shape
        dx = empty_images(dy, channels, 2 * half)
        pooling.unpool(*_addresses(dy, winners, dx), count, 2 * half, channels)
        return dx

    def stem_forward(self, frames: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        count, side = frames.shape[:2]
        padded, taps = _padded(frames), weight.permute(2, 3, 1, 0).contiguous() / 255
        y, winners = (empty_images(padded, LANES, side // 2) for _ in range(2))
        scratch = torch.empty(side, side, LANES)
        pooling.stem(*_addresses(padded, taps, bias, scratch, y, winners), count, side)
        return y, winners

    def stem_backward(self, frames: Tensor, dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
        padded, rows = _padded(frames), torch.zeros(LANES, 3, LANES)
        pooling.add_stem_gradient(*_addresses(padded, dy, winners, rows), *frames.shape[:2])
        return rows[:, :, :9].unflatten(2, (3, 3)).permute(0, 3, 1, 2) / 255, dy.sum((0, 2, 3))
