"""The built-in encoders. Calling one with an observation's shape and a backend gives a torch module.

That module maps frames of shape (items, height, width, channels), with values from 0 to 255, to `size`
features each. `modules` has the torch code, which planning does not import.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from harness.learn.entries import register

if TYPE_CHECKING:
    from harness.learn.runtime.backend import Backend

MakeEncoder = Callable[[tuple[int, ...], "Backend"], Any]


@register("impala")
class Impala:
    def __new__(cls, shape: tuple[int, ...], backend: "Backend") -> Any:
        from harness.learn.networks.impala import ImpalaEncoder
        from harness.learn.networks.kernels import operations

        return ImpalaEncoder(shape, operations(backend, suits_triton=shape == (64, 64, 3)))


class _Convolutions:
    """Convolutions without padding, each with a ReLU."""

    layers: ClassVar[list[tuple[int, int, int]]]  # the channels, kernel and stride of each

    def __new__(cls, shape: tuple[int, ...], backend: "Backend") -> Any:
        from harness.learn.networks.modules import ConvEncoder

        return ConvEncoder(cls.layers, shape, backend)


@register("sac_ae")
class SacAe(_Convolutions):
    layers: ClassVar = [(32, 3, 2), (32, 3, 1), (32, 3, 1), (32, 3, 1)]


@register("d4pg")
class D4pg(_Convolutions):
    layers: ClassVar = [(32, 3, 2), (32, 3, 1)]


@register("dqn")
class Dqn(_Convolutions):
    layers: ClassVar = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]


@register("dreamer")
class Dreamer(_Convolutions):
    layers: ClassVar = [(32, 4, 2), (64, 4, 2), (128, 4, 2), (256, 4, 2)]


@register("dqn_padded")
class PaddedDqn:
    def __new__(cls, shape: tuple[int, ...], backend: "Backend") -> Any:
        from harness.learn.networks.modules import PaddedDqnEncoder

        return PaddedDqnEncoder(shape, backend)
