"""The GPU's kernels against float64: on a GPU if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import impala
from test_kernels import assert_agree, by_our_kernels, conv, frames, images
from torch import nn

from harness.learn.runtime.backend import Backend
from harness.learn.runtime.speedups import SpeedupFailed

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The interpreter has no bf16 arithmetic, so there fp16 stands in for it.
HALF = torch.bfloat16 if DEVICE == "cuda" else torch.float16
gpu = pytest.importorskip("harness.learn.networks.kernels.gpu")
launches, trial = (import_module(f"{gpu.__name__}.{name}") for name in ("launches", "trial"))
pytestmark = pytest.mark.slow
KERNELS = gpu.GpuKernels(HALF)
CHANNELS, PROGRAMS = st.sampled_from([16, 32]), st.sampled_from([1, 256])  # whole images, or strips
few = settings(max_examples=6, phases=[Phase.generate])


def cut_into(programs, patch):
    changed = {key: setting._replace(programs=programs) for key, setting in launches.SETTINGS.items()}
    patch.setattr(launches, "SETTINGS", changed)


def check(name, *arguments, programs=256, **options):
    with pytest.MonkeyPatch.context() as patch:
        cut_into(programs, patch)
        output = assert_agree(
            KERNELS, name, *arguments, tolerance=torch.finfo(HALF).eps, device=DEVICE, **options
        )
    assert by_our_kernels(output)


@few
@given(st.integers(1, 11), CHANNELS, CHANNELS, st.integers(3, 19), st.integers(0, 1), PROGRAMS)
def test_convolution(count, inputs, outputs, side, pad, programs):
    torch.manual_seed(side)
    check("convolve", images(count, inputs, side), conv(inputs, outputs, pad), programs=programs)


@pytest.mark.parametrize(("count", "channels", "side"), [(5, 16, 32), (9, 32, 16), (17, 32, 8), (3, 16, 11)])
def test_residual_block(count, channels, side):
    torch.manual_seed(0)
    check("residual", images(count, channels, side), conv(channels, channels), conv(channels, channels))


@few
@given(
    st.integers(1, 9),
    CHANNELS,
    CHANNELS,
    st.sampled_from([4, 8, 16, 32]),
    st.sampled_from([1, 127]),
    PROGRAMS,
)
def test_convolution_and_pooling_with_ties(count, inputs, outputs, side, values, programs):
    torch.manual_seed(side)
    check("shrink", images(count, inputs, side, values), conv(inputs, outputs, 1, values), programs=programs)


@pytest.mark.parametrize(("kind", "programs"), [("pixels", 256), ("floats", 4), ("patches", 1)])
def test_the_stem(kind, programs):
    torch.manual_seed(0)
    layer = nn.Conv2d(3, 16, 3, padding=1).to(HALF).float()
    check("stem", frames(3, kind), layer, programs=programs)


@pytest.mark.parametrize("side", [7, 41])
def test_convolution_after_a_relu(side):
    torch.manual_seed(0)
    check("convolve", images(3, 32, side), conv(32, 32, 0), relu=True)


def test_the_whole_network_agrees_with_the_plain_path(backend, monkeypatch):
    torch.manual_seed(0)
    plain, seen = impala(backend), frames(3, "pixels")
    cut_into(3, monkeypatch)
    fast = impala(Backend(DEVICE), ops=KERNELS)
    ours, theirs = fast.stacks(seen.to(DEVICE)), plain.stacks(seen)
    found = [
        (output, *torch.autograd.grad(output.float().square().sum(), list(net.stacks.parameters())))
        for net, output in ((fast, ours), (plain, theirs))
    ]
    for got, expected in zip(*found, strict=True):  # rounding changes some winners of pooling
        assert (got.cpu() - expected).norm() < torch.finfo(HALF).eps ** 0.5 * expected.norm()


def no_bias_gradient(partials, outputs, add_up=gpu._add_up):
    weight, bias = add_up(partials, outputs)
    return weight, 0 * bias


def out_of_memory(*arguments):
    raise import_module("triton").OutOfResources(2, 1, "shared memory")


@pytest.mark.parametrize("name", ["convolve", "residual", "shrink", "stem"])
def test_a_kernel_that_fails_its_trial_is_not_used(name, monkeypatch):
    x = frames(1, "pixels") if name == "stem" else images(1, 16, 8).to(HALF)
    convs = [conv(3 if name == "stem" else 16, 16).to(DEVICE)] * (2 if name == "residual" else 1)

    def is_used():
        trial._problem.cache_clear()
        with torch.autocast(DEVICE, HALF):
            return by_our_kernels(getattr(trial.TriedKernels(HALF), name)(x.to(DEVICE), *convs))

    for fault, message in ((no_bias_gradient, "wrong results"), (out_of_memory, "OutOfResources")):
        with monkeypatch.context() as patch, pytest.raises(SpeedupFailed, match=message):
            patch.setattr(gpu, "_add_up", fault)
            is_used()
    assert is_used()


@pytest.mark.skipif(DEVICE == "cpu" or torch.cuda.get_device_capability()[0] != 9, reason="no H100 or H200")
@pytest.mark.parametrize("count", [32, 121, 4096])
def test_on_a_gpu_gradients_repeat_and_frames_ignore_their_batch(count, monkeypatch):
    monkeypatch.setenv("HARNESS_TRITON", "1")
    net, seen = impala(Backend(DEVICE)), frames(count, "pixels").to(DEVICE)
    first, second = (torch.autograd.grad(net.packed(seen).sum(), list(net.parameters())) for _ in range(2))
    assert isinstance(net.stacks.ops, gpu.GpuKernels) and all(map(torch.equal, first, second))
    assert net.stacks(seen)[5:8].equal(net.stacks(seen[5:8].clone()))


def test_the_networks_kernels_compile_for_an_h100_with_tensor_cores_no_atomics_and_no_unset_register():
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": "cache"}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py")]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    assert len(result.stdout.split()) == 2 * (
        2 * (15 + 3) + 2
    )  # each layer forward and back, and two unpoolings
