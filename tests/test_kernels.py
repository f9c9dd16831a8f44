"""The CPU's kernels against torch's operations in float64."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.learn import layers
from harness.learn.backend import Backend
from harness.learn.impala import Impala
from harness.learn.kernels import cpu

CHANNELS = st.sampled_from([16, 32, 64])


def assert_agree(ours, theirs, *tensors, tolerance=1e-4):
    """The outputs, and the gradient of each tensor that asks for one."""
    results = []
    for function, dtype in ((ours, torch.float32), (theirs, torch.float64)):
        inputs = [tensor.detach().to(dtype).requires_grad_(tensor.requires_grad) for tensor in tensors]
        output = function(*inputs)
        weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(dtype)
        results.append(
            (output, *torch.autograd.grad(output, [x for x in inputs if x.requires_grad], weights))
        )
    for got, expected in zip(*results, strict=True):
        assert (
            got.shape == expected.shape
            and (got - expected).abs().max() <= tolerance * expected.abs().max() + 1e-6
        )


def random(*shape):
    return torch.randn(shape).requires_grad_()


@given(
    st.integers(1, 5), CHANNELS, CHANNELS, st.integers(3, 19), st.integers(0, 1), st.booleans(), st.booleans()
)
def test_winograd_convolution(images, inputs, outputs, side, pad, relu, skips):
    torch.manual_seed(side)
    tensors = [random(images, inputs, side, side), random(outputs, inputs, 3, 3), random(outputs)]
    tensors += [random(images, outputs, side + 2 * pad - 2, side + 2 * pad - 2)] * skips
    ours, theirs = (
        lambda x, w, b, skip=None, f=f: f(x, w, b, skip, pad, relu) for f in (cpu.convolve, layers.convolve)
    )
    assert_agree(ours, theirs, *tensors)


def test_the_first_convolution():
    ours, theirs = (
        lambda *tensors, f=f: f(*tensors, None, 1, False) for f in (cpu.convolve, layers.convolve)
    )
    assert_agree(ours, theirs, torch.rand(3, 3, 64, 64), random(16, 3, 3, 3), random(16))


@given(st.integers(1, 3), CHANNELS, st.integers(4, 13), st.sampled_from([1, 3, 1000]))
def test_pooling_with_ties(images, channels, side, values):
    torch.manual_seed(side)
    assert_agree(
        cpu.pool, layers.pool, -torch.randint(values, (images, channels, side, side)).float().requires_grad_()
    )


@pytest.mark.parametrize("count", [1, 7])
def test_the_whole_network_agrees_with_the_plain_path_and_shares_its_checkpoints(backend, count):
    plain, fast = Impala(backend, seed=1), Impala(Backend(), seed=2)
    fast.load_state_dict(plain.state_dict())
    frames = torch.randint(
        0, 256, (count, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    ours, theirs = (
        torch.autograd.grad(net.packed(frames).square().sum(), list(net.parameters()))
        for net in (fast, plain)
    )
    assert fast.ops.convolve is cpu.convolve and torch.allclose(
        fast.packed(frames), plain.packed(frames), atol=1e-4
    )
    assert all(
        (got - expected).norm() < 2e-3 * expected.norm() for got, expected in zip(ours, theirs, strict=True)
    )
