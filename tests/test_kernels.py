"""The CPU's kernels against torch's operations in float64."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import impala
from torch import nn

from harness.errors import StageError
from harness.learn.networks.kernels.cpu import CpuKernels
from harness.learn.networks.layers import Operations
from harness.learn.runtime.backend import Backend

CPU = CpuKernels(torch.float32)
CHANNELS = st.sampled_from([16, 32, 64])


def draw(shape, values=None):
    """Exact in either half precision. With few `values`, sums are exact too, so that pooling meets ties."""
    return torch.randint(-(values or 127), (values or 127) + 1, shape) / 64


def conv(inputs, outputs, pad=1, values=None):
    layer = nn.Conv2d(inputs, outputs, 3, padding=pad)
    layer.load_state_dict({name: draw(tensor.shape, values) for name, tensor in layer.state_dict().items()})
    return layer


def images(count, channels, side, values=None):
    return draw((count, channels, side, side), values).requires_grad_()


def frames(count, kind):
    """Random pixels, fractions beyond a byte's range, or flat patches, whose pooling windows are all ties."""
    if kind == "patches":
        return torch.randint(256, (count, 8, 8, 3)).byte().repeat_interleave(8, 1).repeat_interleave(8, 2)
    return (
        draw((count, 64, 64, 3)) * 160 // 2 * 2
        if kind == "floats"
        else torch.randint(256, (count, 64, 64, 3)).byte()
    )


def assert_agree(kernels, name, x, *convs, tolerance=1e-4, device="cpu", **options):
    """An operation's output, and the gradients of its input and its parameters."""
    results = []
    for ops, exact in ((kernels, False), (Operations(torch.float64), True)):
        layers = [copy.deepcopy(layer).to(torch.float64 if exact else device) for layer in convs]
        given = x.detach().to("cpu" if exact else device, ops.dtype if exact or x.requires_grad else x.dtype)
        output = getattr(ops, name)(given.requires_grad_(x.requires_grad), *layers, **options)
        wanted = [given] * x.requires_grad + [tensor for layer in layers for tensor in layer.parameters()]
        torch.manual_seed(0)
        results.append((output, *torch.autograd.grad(output, wanted, draw(output.shape).to(output))))
    for got, expected in zip(*results, strict=True):
        assert got.shape == expected.shape
        assert (got.cpu() - expected).abs().max() <= tolerance * expected.abs().max()
    return results[0][0]


def by_our_kernels(output):
    return isinstance(output.grad_fn, torch.autograd.function.BackwardCFunction)


@given(st.integers(1, 5), CHANNELS, CHANNELS, st.integers(3, 19), st.integers(0, 1))
def test_convolution(count, inputs, outputs, side, pad):
    torch.manual_seed(side)
    assert by_our_kernels(
        assert_agree(CPU, "convolve", images(count, inputs, side), conv(inputs, outputs, pad))
    )


@given(st.integers(1, 5), CHANNELS, st.integers(3, 19))
def test_residual_block(count, channels, side):
    torch.manual_seed(side)
    first, second = conv(channels, channels), conv(channels, channels)
    first.bias.data += 2**-13  # between the values that sums can take, so that no ReLU is on its edge
    assert by_our_kernels(assert_agree(CPU, "residual", images(count, channels, side), first, second))


@given(st.integers(1, 3), CHANNELS, CHANNELS, st.integers(4, 17), st.booleans())
def test_convolution_and_pooling(count, inputs, outputs, side, is_blank):
    """Winograd's rounding would break other ties than those of a blank image."""
    torch.manual_seed(side)
    x = (torch.randn(count, inputs, side, side) * (not is_blank)).requires_grad_()
    assert by_our_kernels(assert_agree(CPU, "shrink", x, conv(inputs, outputs))) == (side in (4, 8, 16))


@pytest.mark.parametrize("kind", ["pixels", "floats", "patches"])
def test_the_stem(kind):
    torch.manual_seed(0)
    layer = nn.Conv2d(3, 16, 3, padding=1)
    assert by_our_kernels(assert_agree(CPU, "stem", frames(3, kind), layer))


def test_frames_get_their_gradient_when_a_method_asks_for_it():
    torch.manual_seed(0)
    assert_agree(
        CPU, "stem", 255 * torch.rand(2, 64, 64, 3, requires_grad=True), nn.Conv2d(3, 16, 3, padding=1)
    )


def test_weights_that_change_behind_torchs_back_are_transformed_anew():
    """As Adam changes them: at the same address, and with the same version."""
    torch.manual_seed(0)
    x, layer = images(2, 16, 8), conv(16, 32)
    for _ in range(3):
        outputs = [ops.convolve(x, layer) for ops in (CPU, Operations(torch.float32))]
        gradients = [torch.autograd.grad(output.sum(), x)[0] for output in outputs]
        assert torch.allclose(*outputs, atol=1e-2) and torch.allclose(*gradients, atol=1e-2)
        layer.weight.data[-1, -1, -1, -1] += 1


def test_second_derivatives_are_refused_and_not_left_out():
    output = CPU.convolve(x := images(1, 16, 4), conv(16, 16))
    with pytest.raises(StageError, match="--plain"):
        torch.autograd.grad(output.sum(), x, create_graph=True)


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.slow
def test_the_whole_network_agrees_with_the_plain_path_and_shares_its_checkpoints(backend, count):
    plain, fast = impala(backend, seed=1), impala(Backend(), seed=2)
    fast.load_state_dict(plain.state_dict())
    torch.manual_seed(0)
    seen = frames(count, "pixels")
    ours, theirs = (
        torch.autograd.grad(net.packed(seen).square().sum(), list(net.parameters())) for net in (fast, plain)
    )
    assert isinstance(fast.stacks.ops, CpuKernels) and torch.allclose(
        fast.packed(seen), plain.packed(seen), atol=1e-4
    )
    assert all(
        (got - expected).norm() < 2e-3 * expected.norm() for got, expected in zip(ours, theirs, strict=True)
    )
