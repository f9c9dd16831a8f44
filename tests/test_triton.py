"""The GPU's kernels against float64: on a GPU if there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys

import pytest
import torch
from test_kernels import assert_agree, random

from harness.learn import layers

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The interpreter has no bf16 arithmetic, so there fp16 stands in for it.
HALF = torch.bfloat16 if DEVICE == "cuda" else torch.float16
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
gpu = pytest.importorskip("harness.learn.kernels.gpu")


def in_half(tensor):
    return tensor.detach().to(HALF).float().requires_grad_(tensor.requires_grad)


@pytest.mark.parametrize(
    ("images", "inputs", "outputs", "side", "pad", "relu", "skips"),
    [
        (1, 3, 16, 18, 1, False, False),
        (3, 16, 16, 8, 1, True, True),
        (5, 16, 32, 6, 1, False, False),
        (3, 32, 32, 9, 0, True, False),
    ],
)
def test_convolution(images, inputs, outputs, side, pad, relu, skips, monkeypatch):
    monkeypatch.setattr(gpu, "MAX_PARTIAL_SUMS", 2)  # so that programs loop
    torch.manual_seed(0)
    tensors = [
        random(images, inputs, side, side).requires_grad_(inputs > 3),
        random(outputs, inputs, 3, 3),
        random(outputs),
    ]
    tensors += [random(images, outputs, side, side)] * skips

    def ours(x, weight, bias, skip=None):
        x, skip = x.to(DEVICE, HALF), None if skip is None else skip.to(DEVICE, HALF)
        return gpu.convolve(x, weight.to(DEVICE), bias.to(DEVICE), skip, pad, relu).float().cpu()

    def theirs(x, weight, bias, skip=None):
        return layers.convolve(x, weight, bias, skip, pad, relu)

    assert_agree(ours, theirs, *map(in_half, tensors), tolerance=2 * torch.finfo(HALF).eps)


@pytest.mark.parametrize(
    ("images", "channels", "side", "values"), [(3, 16, 8, 1), (1, 32, 14, 3), (5, 16, 6, 200)]
)
def test_pooling_with_ties(images, channels, side, values):
    x = -torch.randint(values, (images, channels, side, side)).float().requires_grad_()
    assert_agree(
        lambda x: gpu.pool(x.to(DEVICE, HALF)).float().cpu(),
        layers.pool,
        x,
        tolerance=2 * torch.finfo(HALF).eps,
    )


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from harness.learn.kernels import gpu

def build(kernel, types, **constants):
    types = types | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*bf16") for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    return triton.compile(source, GPUTarget("cuda", 90, 32)).asm

types = {"count": "i32", "bias": "*fp32", "partials": "*fp32", "winners": "*i8"}
for side, inputs, outputs, depth in ((64, 3, 16, 32), (32, 16, 16, 16), (16, 32, 32, 32)):
    shape = dict(side=side, pad=1, inputs=inputs, outputs=outputs, depth=depth, relu=inputs > 3)
    for kernel, absent in ((gpu._convolve, {"mask": None}), (gpu._weight_gradient, {})):
        ptx = build(kernel, types, size=gpu.PIXELS, **shape, **absent)["ptx"]
        assert "mma" in ptx and "atom." not in ptx
for kernel in (gpu._pool, gpu._unpool):
    assert build(kernel, types, side=64, width=16, size=gpu.PIXELS)["cubin"]
"""


def test_the_kernels_compile_for_an_h100_with_tensor_cores_and_no_atomics():
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": "cache"}
    result = subprocess.run([sys.executable, "-c", COMPILE], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
