"""The strong augmentations of SVEA and SADA."""

import io
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from harness.lazy import Tensor, functional, np, torch
from harness.learn.augment.functions import EACH, as_colours, as_frames, convolve_each, shift, turn
from harness.learn.entries import register
from harness.learn.runtime.rng import Rng, host_rng
from harness.settings.data import DataKind

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_CROPS, CROPS_PER_IMAGE = 10_000, 16


def _open_image(file: io.BytesIO) -> "Image":
    from PIL import Image

    return Image.open(file).convert("RGB")


def _crops(files: list[io.BytesIO], side: int) -> Tensor:
    """Random crops of 8% to 100% of each image, with sides from 3:4 to 4:3, as squares of bytes."""
    from PIL.Image import Resampling

    rng, crops = host_rng("overlay"), []
    for image in map(_open_image, files):
        for _ in range(min(CROPS_PER_IMAGE, MOST_CROPS // len(files))):
            area, aspect = rng.uniform(0.08, 1) * math.prod(image.size), (4 / 3) ** rng.uniform(-1, 1)
            size = np.minimum(np.sqrt([area * aspect, area / aspect]), image.size)
            corner = rng.random(2) * (image.size - size)
            box: Any = (*corner, *np.minimum(corner + size, image.size))
            crops.append(np.asarray(image.resize((side, side), Resampling.BILINEAR, box)))
    return torch.from_numpy(np.stack(crops))


IMAGES = DataKind("images", (".jpg", ".jpeg", ".png", ".webp", ".bmp"), _open_image, MOST_CROPS, _crops)
# The function gets the tensor that `_crops` makes of them.
Images = Annotated[Any, IMAGES, "A folder of images to lay over frames. The papers use Places365."]


def _on_some(chosen: Tensor, augment: Callable[[Tensor, Rng], Tensor], frames: Tensor, rng: Rng) -> Tensor:
    if frames.is_cuda or torch.compiler.is_compiling():
        return torch.where(chosen.view(-1, *EACH), augment(frames, rng), frames)
    rows = chosen.nonzero()[:, 0]  # the same result, for a part of the work
    return frames.float().index_copy(0, rows, augment(frames[rows], rng.for_items(rows)).float())


@register("sigmoid_conv", needs_colour=True)
def sigmoid_conv(frames: Tensor, rng: Rng) -> Tensor:
    """SVEA's convolution: standard normal weights, repeated edges, and a sigmoid."""
    padded = functional.pad(as_colours(frames), (1, 1, 1, 1, 0, 0), "replicate")
    return as_frames(convolve_each(padded, rng.normal((1, 3, 3, 3, 3, 1, 1)) / 255).sigmoid_().mul_(255))


@register("overlay", needs_colour=True)
def overlay(frames: Tensor, rng: Rng, images: Images = None) -> Tensor:
    """The mean of the frames and one of the user's images."""
    drawn = images.index_select(0, rng.integers(0, len(images) - 1))
    drawn = torch.where(rng.chance(0.5, EACH), drawn.flip(2), drawn)
    return (frames.float() + drawn.repeat(1, 1, 1, frames.shape[3] // 3)) / 2


@register("spin")
def spin(frames: Tensor, rng: Rng) -> Tensor:
    """By any angle about the centre, bilinear, with the edge repeated."""
    return turn(frames, rng.uniform(-math.pi, math.pi, (1, 1)), "border")


@register("far_shift")
def far_shift(frames: Tensor, rng: Rng) -> Tensor:
    return shift(frames, rng, 16)


def _one_or_both(way: Tensor, first: Any, second: Any, frames: Tensor, rng: Rng) -> Tensor:
    """`way` is 0 for the first alone, 1 for both, 2 for the second alone, and anything else for neither."""
    frames = _on_some((way == 0) | (way == 1), first, frames, rng)
    return _on_some((way == 1) | (way == 2), second, frames, rng)


@register("geometric")
def geometric(frames: Tensor, rng: Rng) -> Tensor:
    return _one_or_both(rng.integers(0, 2), spin, far_shift, frames, rng)


@register("photometric", section="overlay", needs_colour=True)
def photometric(frames: Tensor, rng: Rng, images: Images = None) -> Tensor:
    return _one_or_both(rng.integers(0, 2), sigmoid_conv, partial(overlay, images=images), frames, rng)


@register("geo_or_photo", section="overlay", needs_colour=True)
def geo_or_photo(frames: Tensor, rng: Rng, images: Images = None) -> Tensor:
    way = rng.integers(0, 5)
    frames = _one_or_both(way, spin, far_shift, frames, rng)
    return _one_or_both(way - 3, sigmoid_conv, partial(overlay, images=images), frames, rng)
