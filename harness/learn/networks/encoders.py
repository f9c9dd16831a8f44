"""The built-in encoders. Calling one with an observation's shape and a backend gives a torch module.

That module maps frames of shape (items, height, width, channels), with values from 0 to 255, to `size`
features each. `modules` has the torch code, which planning does not import.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from harness.learn.entries import register
from harness.settings.fields import Role
from harness.settings.values import Count

if TYPE_CHECKING:
    from harness.learn.runtime.backend import Backend

MakeEncoder = Callable[[tuple[int, ...], "Backend"], Any]
Width = Annotated[Count, Field(le=16), Role.DESIGN, "Multiplies the channels of impala and impoola."]


@register("impala", section="ppo")
class Impala:
    pools: ClassVar = False

    def __new__(cls, shape: tuple[int, ...], backend: "Backend", width: Width = 1) -> Any:
        from harness.learn.networks.impala import ImpalaEncoder
        from harness.learn.networks.kernels import operations

        ops = operations(backend, suits_triton=(shape, width) == ((64, 64, 3), 1))
        return ImpalaEncoder(shape, ops, width, cls.pools)


@register("impoola", section="ppo")
class Impoola(Impala):
    """IMPALA, with each channel averaged over the image at the end."""

    pools = True


class _Convolutions:
    """Convolutions without padding, each with a ReLU."""

    layers: ClassVar[list[tuple[int, int, int]]]  # the channels, kernel and stride of each
    options: ClassVar[dict[str, bool]] = {}

    def __new__(cls, shape: tuple[int, ...], backend: "Backend") -> Any:
        from harness.learn.networks.modules import ConvEncoder

        return ConvEncoder(cls.layers, shape, backend, **cls.options)


@register("sac_ae")
class SacAe(_Convolutions):
    layers: ClassVar = [(32, 3, 2), (32, 3, 1), (32, 3, 1), (32, 3, 1)]


@register("drqv2")
class DrqV2(SacAe):
    options: ClassVar = {"centred": True}


@register("svea")
class Svea(_Convolutions):
    layers: ClassVar = [(32, 3, 2), *[(32, 3, 1)] * 10]
    options: ClassVar = {"last_relu": False}


@register("d4pg")
class D4pg(_Convolutions):
    layers: ClassVar = [(32, 3, 2), (32, 3, 1)]


@register("dqn")
class Dqn(_Convolutions):
    layers: ClassVar = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]


@register("nature")
class Nature(Dqn):
    pass


@register("der")
class EfficientRainbow(_Convolutions):
    layers: ClassVar = [(32, 5, 5), (64, 5, 5)]


@register("dreamer")
class Dreamer(_Convolutions):
    layers: ClassVar = [(32, 4, 2), (64, 4, 2), (128, 4, 2), (256, 4, 2)]


@register("dqn_padded")
class PaddedDqn:
    def __new__(cls, shape: tuple[int, ...], backend: "Backend") -> Any:
        from harness.learn.networks.modules import PaddedDqnEncoder

        return PaddedDqnEncoder(shape, backend)
