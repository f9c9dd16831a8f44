"""What makes a GPU fast. Each speed-up can fail on an untried card, and a stage then goes on without it."""

import os
from importlib.util import find_spec

import torch

TRITON, COMPILE, GRAPHS = "triton", "compile", "graphs"
_LABELS = {TRITON: "the Triton kernels", COMPILE: "torch.compile", GRAPHS: "CUDA graphs"}


class SpeedupFailed(Exception):
    def __init__(self, speedup: str, cause: str) -> None:
        super().__init__(f"going on more slowly, without {_LABELS[speedup]}, after {cause}")
        self.speedup = speedup


def available(device: torch.device) -> frozenset[str]:
    # The kernels are shaped for Hopper's tensor cores. Earlier ones would hold the weights in registers.
    is_hopper = torch.cuda.get_device_capability(device)[0] == 9
    has_triton = find_spec("triton") and torch.__version__ >= "2.11"  # which brings Triton 3.6
    has_kernels = is_hopper and has_triton and os.environ.get("HARNESS_TRITON") == "1"
    return frozenset([COMPILE, GRAPHS, *([TRITON] if has_kernels else [])])


def is_device_error(error: BaseException) -> bool:
    """Whether the GPU is full or has faulted, which any run on it may have caused."""
    return isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError)
