"""The built-in augmentations.

Each maps frames of shape (items, height, width, channels), with values from 0 to 255, to new frames. Stacked
frames lie side by side in the channels and share their item's parameters. On a GPU, shapes never depend on
the data and nothing is read back to the host, so all of them can be compiled and captured in a CUDA graph.
"""

import itertools
import math
from typing import Annotated

from pydantic import Field

from harness.lazy import Tensor, functional, torch
from harness.learn.entries import register
from harness.learn.runtime.rng import Rng
from harness.settings.values import Chance, Count, Weight, one_of

EACH = (1, 1, 1)  # the shape of a draw that broadcasts over a frame
KERNEL_STD = math.sqrt(2 / 54)  # Xavier's, for a 3×3 convolution from 3 channels to 3


Pad = Annotated[Count, Field(le=64), "The most pixels by which an image is moved."]
PadMode = Annotated[str, one_of("replicate", "zero"), "What fills the uncovered edge: replicate or zero."]
Range = Annotated[
    str, one_of("wrap", "float", "clip"), "What becomes of values beyond 0 to 255: wrap, float or clip."
]
FlipChance = Annotated[Chance, "The chance that an image is flipped."]
Sigma = Annotated[Weight, "The deviation of the factor by which an image is multiplied."]


def as_colours(frames: Tensor) -> Tensor:
    """As floats of shape (items, stack, 3, height, width)."""
    return frames.permute(0, 3, 1, 2).contiguous().float().unflatten(1, (-1, 3))


def as_frames(colours: Tensor) -> Tensor:
    return colours.flatten(1, 2).permute(0, 2, 3, 1).contiguous()


def _take(frames: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The pixels at each item's own rows and columns."""
    count, height, width, channels = frames.shape
    first = torch.arange(count, device=frames.device).view(-1, 1, 1) * (height * width)
    pixels = first + rows[:, :, None] * width + columns[:, None, :]
    return frames.reshape(-1, channels).index_select(0, pixels.flatten()).view(*pixels.shape, channels)


def _box(frames: Tensor, top: Tensor, left: Tensor, height: Tensor, width: Tensor) -> Tensor:
    rows = torch.arange(frames.shape[1], device=frames.device).view(-1, 1, 1)
    columns = torch.arange(frames.shape[2], device=frames.device).view(-1, 1)
    return ((rows >= top) & (rows < top + height)) & ((columns >= left) & (columns < left + width))


def identity(frames: Tensor, rng: Rng) -> Tensor:
    return frames


@register("black")
def black(frames: Tensor, rng: Rng) -> Tensor:
    return torch.zeros_like(frames)


@register("crop")
def crop(frames: Tensor, rng: Rng, pad: Pad = 12, pad_mode: PadMode = "replicate") -> Tensor:
    """Pad every side, then take a window of the original size."""
    side = frames.shape[1]
    wanted = rng.integers(-pad, pad, (2, 1)) + torch.arange(side, device=frames.device)
    inside = wanted.clamp(0, side - 1)
    moved = _take(frames, inside[:, 0], inside[:, 1])
    if pad_mode == "zero":
        real = wanted == inside
        return moved * (real[:, 0, :, None, None] & real[:, 1, None, :, None])
    return moved


@register("shift")
def shift(frames: Tensor, rng: Rng, pad: Pad = 4) -> Tensor:
    return crop(frames, rng, pad)


def window(frames: Tensor, rng: Rng, size: int = 84) -> Tensor:
    """RAD's crop on DeepMind Control: a window of a larger rendering."""
    wanted = rng.integers(0, frames.shape[1] - size, (2, 1)) + torch.arange(size, device=frames.device)
    return _take(frames, wanted[:, 0], wanted[:, 1])


@register("grayscale", needs_colour=True)
def grayscale(frames: Tensor, rng: Rng) -> Tensor:
    red, green, blue = as_colours(frames).unbind(2)
    grey = ((299 * red + 587 * green + 114 * blue + 0.5) / 1000).to(torch.uint8)  # exact, also when compiled
    return as_frames(torch.stack([grey] * 3, 2))


def _cutout_box(frames: Tensor, rng: Rng) -> Tensor:
    height, width = rng.integers(7, 21, EACH), rng.integers(7, 21, EACH)
    return _box(frames, 12 + height, 24 + width, height, width)


@register("cutout")
def cutout(frames: Tensor, rng: Rng) -> Tensor:
    return frames * ~_cutout_box(frames, rng)


@register("cutout_color", needs_colour=True)
def cutout_color(frames: Tensor, rng: Rng) -> Tensor:
    box, colour = _cutout_box(frames, rng), rng.integers(0, 254, (1, 1, 3)).to(frames.dtype)
    return torch.where(box, colour.repeat(1, 1, 1, frames.shape[3] // 3), frames)


def convolve_each(padded: Tensor, kernels: Tensor) -> Tensor:
    """Colours with a margin of one pixel, and kernels of shape (items, 1, out, in, row, column, 1, 1).

    It is 27 shifted products, which compile to one kernel, and not a convolution with a group per item.
    """
    side = padded.shape[3] - 2
    mixed = padded.new_zeros(*padded.shape[:3], side, side)
    for source, row, column in itertools.product((0, 1, 2), repeat=3):
        plane = padded[:, :, source, None, row : row + side, column : column + side]
        mixed.addcmul_(plane, kernels[:, :, :, source, row, column])
    return mixed


@register("random_conv", needs_colour=True)
def random_conv(frames: Tensor, rng: Rng, range: Range = "wrap") -> Tensor:
    """A 3×3 convolution with a new Xavier-normal kernel for each item."""
    kernels = rng.normal((1, 3, 3, 3, 3, 1, 1)) * KERNEL_STD
    mixed = convolve_each(functional.pad(as_colours(frames), (1, 1, 1, 1)), kernels)
    if range == "float":
        return as_frames(mixed)
    return as_frames((mixed.clamp(0, 255) if range == "clip" else mixed.int() & 255).to(torch.uint8))


def _contrast(rgb: Tensor, factor: Tensor) -> Tensor:
    mean = rgb.mean((3, 4), keepdim=True)
    return torch.addcmul(mean * (1 - factor), rgb, factor).clamp_(0, 1)


def _shift_hsv(rgb: Tensor, turn: Tensor, saturation: Tensor, brightness: Tensor) -> Tensor:
    red, green, blue = rgb.split(1, 2)
    value = torch.maximum(torch.maximum(red, green), blue)
    chroma = value - torch.minimum(torch.minimum(red, green), blue)
    # Hue in sixths of a turn, without branches: how far each colour lies below the largest, as a share.
    r, g, b = ((value - rgb) / chroma.clamp_min(1e-12)).split(1, 2)
    not_red, not_green = r.sign(), g.sign()
    hue = torch.lerp(b - g, torch.lerp(2 + r - b, 4 + g - r, not_green), not_red) + 6 * turn
    saturation = (chroma / value.clamp_min(1e-12) * saturation).clamp_(0, 1)
    value = (value * brightness).clamp_(0, 1)
    sector = (hue + (5 - 2 * torch.arange(3, device=rgb.device)).view(3, 1, 1)) / 6
    sector = (sector - sector.floor()) * 6
    return torch.addcmul(value, value * saturation, torch.minimum(sector, 4 - sector).clamp_(0, 1), value=-1)


@register("color_jitter", needs_colour=True)
def color_jitter(frames: Tensor, rng: Rng) -> Tensor:
    """Random contrast, and random hue, saturation and brightness, in a random order."""
    each = (1, *EACH)
    brightness, contrast, saturation = (rng.uniform(0.6, 1.4, each) for _ in "bcs")
    turn, contrast_first = rng.uniform(-0.5, 0.5, each) * 255 / 360, rng.chance(0.5, each)
    rgb = _contrast(as_colours(frames).div_(255), torch.where(contrast_first, contrast, 1.0))
    rgb = _contrast(_shift_hsv(rgb, turn, saturation, brightness), torch.where(contrast_first, 1.0, contrast))
    return as_frames(rgb.mul_(255).to(torch.uint8))


@register("random_color", section="random_conv", needs_colour=True)
def random_color(frames: Tensor, rng: Rng, range: Range = "wrap") -> Tensor:
    coin = rng.chance(0.5)
    if frames.is_cuda or torch.compiler.is_compiling():
        return torch.where(coin.view(-1, *EACH), color_jitter(frames, rng), random_conv(frames, rng, range))
    heads, tails = coin.nonzero()[:, 0], (~coin).nonzero()[:, 0]  # the same result, for half of the work
    jittered = color_jitter(frames.index_select(0, heads), rng.for_items(heads))
    mixed = random_conv(frames.index_select(0, tails), rng.for_items(tails), range)
    return torch.cat([jittered, mixed]).index_select(0, torch.cat([heads, tails]).argsort())


@register("flip")
def flip(frames: Tensor, rng: Rng, prob: FlipChance = 0.5) -> Tensor:
    return torch.where(rng.chance(prob, EACH), frames.flip(2), frames)


@register("flip_vertical", section="flip")
def flip_vertical(frames: Tensor, rng: Rng, prob: FlipChance = 0.5) -> Tensor:
    return torch.where(rng.chance(prob, EACH), frames.flip(1), frames)


@register("rotate")
def rotate(frames: Tensor, rng: Rng) -> Tensor:
    """By a multiple of 90 degrees."""
    quarters = rng.integers(0, 3, EACH)
    frames = torch.where(quarters % 2 == 1, frames.rot90(1, (1, 2)), frames)
    return torch.where(quarters >= 2, frames.flip(1, 2), frames)


@register("intensity")
def intensity(frames: Tensor, rng: Rng, sigma: Sigma = 0.05) -> Tensor:
    return frames * (1 + sigma * rng.normal(EACH).clamp(-2, 2))


@register("erase")
def erase(frames: Tensor, rng: Rng) -> Tensor:
    """DrQ's cutout: in half of the items, zero a rectangle of 2% to 33% of the area."""
    side = frames.shape[1]
    area, aspect = (
        rng.uniform(0.02, 0.33, EACH) * side**2,
        rng.uniform(math.log(0.3), math.log(3.3), EACH).exp(),
    )
    height, width = ((area * ratio).sqrt().round().clamp(1, side) for ratio in (aspect, 1 / aspect))
    top, left = ((rng.uniform(shape=EACH) * (side - size + 1)).floor() for size in (height, width))
    return frames * ~(_box(frames, top, left, height, width) & rng.chance(0.5, EACH))


def turn(frames: Tensor, angle: Tensor, corners: str) -> Tensor:
    """About the centre, bilinear. `corners` is a padding mode of `grid_sample`."""
    side = frames.shape[1]
    x = (2 * torch.arange(side, device=frames.device) + 1) / side - 1
    y = x[:, None]
    grid = torch.stack([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], -1)
    planes = frames.permute(0, 3, 1, 2).float()
    return functional.grid_sample(planes, grid, padding_mode=corners, align_corners=False).permute(0, 2, 3, 1)


@register("tilt")
def tilt(frames: Tensor, rng: Rng) -> Tensor:
    """DrQ's rotation: up to 5 degrees, with zeros in the corners."""
    return turn(frames, rng.uniform(-math.radians(5), math.radians(5), (1, 1)), "zeros")
