"""How each kernel is launched. Grids depend on shapes alone, never on timing, so sums keep one order."""

from typing import Any, NamedTuple

from torch import Tensor
from triton import cdiv

from harness.learn.networks.kernels.gpu.strips import LANES

LEAST_ROWS = 2  # of a strip, which loads two more than it writes


class Setting(NamedTuple):
    programs: int  # a small batch is cut into strips until it has this many
    warps: int
    stages: int  # rows that are being loaded or worked on at one time


# By kernel, and the channels of the windows that it loads.
SETTINGS = {
    ("convolve", 16): Setting(256, 4, 3),
    ("convolve", 32): Setting(256, 4, 2),
    ("convolve_and_pool", 3): Setting(256, 4, 3),
    ("convolve_and_pool", 16): Setting(256, 4, 3),
    ("convolve_and_pool", 32): Setting(256, 4, 2),
    ("gradients", 16): Setting(256, 4, 3),
    ("gradients", 32): Setting(120, 8, 2),
    ("stem_gradients", 3): Setting(256, 4, 3),
}


class KernelCall:
    """A kernel's walk over some images."""

    def __init__(self, kernel: Any, channels: int, images: Tensor) -> None:
        self._kernel, self._setting = kernel, SETTINGS[kernel.__name__, channels]
        count, _, side, _ = images.shape
        tiles, rows = cdiv(count * cdiv(side, 2), LANES.value), side
        while rows >= 2 * LEAST_ROWS and tiles * cdiv(side, rows) < self._setting.programs:
            rows = cdiv(rows, 2)
        self._grid, self._shape = (tiles, cdiv(side, rows)), (count, rows, side)
        self.programs = tiles * cdiv(side, rows)

    def __call__(self, tensors: tuple[Tensor | None, ...], *constants: float) -> None:
        _, warps, stages = self._setting
        # Triton's own default for fusion varies with its release.
        self._kernel[self._grid](
            *tensors, *self._shape, *constants, stages, num_warps=warps, enable_fp_fusion=True
        )
