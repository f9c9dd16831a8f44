"""Each augmentation against a plain loop over images. A second `Rng` with the same keys repeats the draws."""

import colorsys
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, stats

from harness import AUGMENTATIONS, Rng, augmentation
from harness.learn.augment.functions import window

COUNT = 24
FRAMES = torch.randint(
    0, 256, (COUNT, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
)
IMAGES = FRAMES.numpy()


def rng(count=COUNT):
    return Rng.seeded(7, count)


def applied(name, frames=FRAMES, **settings):
    return augmentation(name, **settings)(frames, rng(len(frames))).numpy()


def test_draws_follow_their_distributions():
    draws = rng(5000)
    assert stats.kstest(draws.uniform(2, 5).numpy(), "uniform", (2, 3)).pvalue > 0.01
    assert stats.kstest(draws.normal((4,)).flatten().numpy(), "norm").pvalue > 0.01
    counts = np.bincount(draws.integers(0, 24).numpy())
    assert len(counts) == 25 and stats.chisquare(counts).pvalue > 0.01
    table = draws.uniform(shape=(6,)).numpy()
    assert np.abs(np.corrcoef(np.c_[table[1:], table[:-1]].T) - np.eye(12)).max() < 0.05


@pytest.mark.parametrize(
    ("name", "pad", "mode"), [("crop", 12, "edge"), ("crop", 12, "constant"), ("shift", 4, "edge")]
)
def test_crop_is_a_window_of_the_padded_image(name, pad, mode):
    settings = {"pad_mode": "zero"} if mode == "constant" else {}
    for image, got, (y, x) in zip(
        IMAGES, applied(name, **settings), rng().integers(0, 2 * pad, (2,)), strict=True
    ):
        assert np.array_equal(
            got, np.pad(image, ((pad, pad), (pad, pad), (0, 0)), mode)[y : y + 64, x : x + 64]
        )


def test_window():
    for image, got, (y, x) in zip(
        IMAGES, window(FRAMES, rng(), 48), rng().integers(0, 16, (2,)), strict=True
    ):
        assert np.array_equal(got, image[y : y + 48, x : x + 48])


def test_grayscale_and_black():
    grey = (IMAGES.astype(int) @ [299, 587, 114]) // 1000
    assert np.array_equal(applied("grayscale"), np.stack([grey] * 3, -1))
    assert not applied("black").any()


@pytest.mark.parametrize("name", ["cutout", "cutout_color"])
def test_cutout(name):
    draws = rng()
    heights, widths, colours = draws.integers(7, 21), draws.integers(7, 21), draws.integers(0, 254, (3,))
    for image, got, h, w, colour in zip(IMAGES.copy(), applied(name), heights, widths, colours, strict=True):
        image[12 + h : 12 + 2 * h, 24 + w : 24 + 2 * w] = colour if name == "cutout_color" else 0
        assert np.array_equal(got, image)


def test_random_conv():
    kernels = rng().normal((3, 3, 3, 3)).double().numpy() * math.sqrt(2 / 54)
    exact = np.zeros(IMAGES.shape)
    for n, out, into in np.ndindex(COUNT, 3, 3):
        exact[n, ..., out] += signal.correlate2d(IMAGES[n, ..., into], kernels[n, out, into], "same")
    assert np.allclose(applied("random_conv", range="float"), exact, atol=1e-3)
    clear = np.abs(exact - exact.round()) > 1e-3
    assert np.array_equal(applied("random_conv")[clear], np.trunc(exact)[clear] % 256)
    assert np.array_equal(applied("random_conv", range="clip")[clear], np.trunc(exact.clip(0, 255))[clear])


def test_color_jitter():
    frames = FRAMES[:, :8, :8].clone()
    frames[:, 0, :3] = torch.tensor([[0, 0, 0], [90, 90, 90], [200, 200, 10]])  # black, grey and a tie
    draws = rng()
    factors = [draws.uniform(0.6, 1.4).tolist() for _ in range(3)]
    turns, orders = draws.uniform(-0.5, 0.5).tolist(), draws.chance(0.5).tolist()
    cases = zip(frames.numpy() / 255, applied("color_jitter", frames), *factors, turns, orders, strict=True)
    for image, got, b, c, s, u, contrast_first in cases:
        for step in ("contrast", "hsv") if contrast_first else ("hsv", "contrast"):
            if step == "contrast":
                image = ((image - image.mean((0, 1))) * c + image.mean((0, 1))).clip(0, 1)
                continue
            hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3)]
            pixels = [
                colorsys.hsv_to_rgb((h + u * 255 / 360) % 1, min(sat * s, 1), min(v * b, 1))
                for h, sat, v in hsv
            ]
            image = np.reshape(pixels, image.shape)
        assert np.abs(got + 0.5 - image * 255).max() < 0.51


def test_random_color_is_one_or_the_other():
    draws = rng()
    coins = draws.chance(0.5)
    jittered, convolved = (with_images(name)(FRAMES, draws) for name in ("color_jitter", "random_conv"))
    expected = [a if coin else b for coin, a, b in zip(coins, jittered, convolved, strict=True)]
    assert np.array_equal(applied("random_color"), np.stack(expected)) and 0 < coins.sum() < COUNT


@given(
    st.integers(1, 12),
    st.sampled_from([(64, 3), (84, 9), (100, 9)]),
    st.sampled_from(["wrap", "clip", "float"]),
    st.integers(0, 1000),
)
def test_random_color_on_a_cpu_equals_computing_both_branches(count, shape, range, seed):
    torch.manual_seed(seed)
    frames = torch.randint(256, (count, shape[0], *shape), dtype=torch.uint8)
    draws, used = Rng.seeded(seed, count), Rng.seeded(seed, count)
    coins, jittered = draws.chance(0.5), augmentation("color_jitter")(frames, draws)
    convolved = augmentation("random_conv", range=range)(frames, draws)
    expected = [a if coin else b for coin, a, b in zip(coins, jittered, convolved, strict=True)]
    got = augmentation("random_color", range=range)(frames, used)
    assert np.array_equal(got, np.stack(expected)) and got.dtype == convolved.dtype
    assert used.bits(1).equal(draws.bits(1))


def test_flips_and_rotations():
    for name, flip in (("flip", np.fliplr), ("flip_vertical", np.flipud)):
        expected = [
            flip(image) if coin else image for image, coin in zip(IMAGES, rng().chance(0.5), strict=True)
        ]
        assert np.array_equal(applied(name), expected)
    assert np.array_equal(applied("rotate"), list(map(np.rot90, IMAGES, rng().integers(0, 3).tolist())))


def test_intensity():
    factors = 1 + 0.05 * rng().normal().numpy().clip(-2, 2)
    assert np.allclose(applied("intensity"), IMAGES * factors[:, None, None, None], atol=1e-3)


def test_tilt():
    for image, got, angle in zip(IMAGES, applied("tilt"), rng().uniform(-5, 5).tolist(), strict=True):
        expected = ndimage.rotate(image.astype(float), angle, reshape=False, order=1, mode="grid-constant")
        assert np.abs(got - expected).max() < 0.05


def test_erase_zeroes_one_rectangle_in_half_of_the_images():
    holes = applied("erase", torch.ones(600, 84, 84, 1, dtype=torch.uint8))[..., 0] == 0
    holes = holes[holes.any((1, 2))]
    heights, widths = holes.any(2).sum(1), holes.any(1).sum(1)
    assert 260 < len(holes) < 340 and np.array_equal(holes.sum((1, 2)), heights * widths)
    assert 0.017 < (heights * widths).min() / 84**2 < 0.03 and 0.31 < (heights * widths).max() / 84**2 < 0.34
    assert (heights / widths).min() > 0.27 and (heights / widths).max() < 3.6


def with_images(name):
    return augmentation(name, **{"images": FRAMES} if "images" in AUGMENTATIONS[name].settings else {})


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_image_has_its_own_draws_which_its_stacked_frames_share(name):
    stacked = FRAMES[:1].repeat(COUNT, 1, 1, 3)
    kept, got = stacked.clone(), with_images(name)(stacked, Rng.seeded(0, COUNT)).numpy().astype(float)
    assert stacked.equal(kept) and got.shape == stacked.shape
    assert np.allclose(got[..., :3], got[..., 3:6], atol=1e-3) and np.allclose(
        got[..., :3], got[..., 6:], atol=1e-3
    )
    assert (len(np.unique(got, axis=0)) > 1) == (name not in ("black", "grayscale"))


@given(st.sampled_from(list(AUGMENTATIONS)), st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=5))
def test_an_image_does_not_depend_on_its_batch(name, rows):
    keys = torch.arange(COUNT)
    whole, part = (with_images(name)(FRAMES[index], Rng(keys[index])) for index in (keys, rows))
    assert (whole[rows].float() - part.float()).abs().gt(1e-2).float().mean() < 1e-3


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_an_augmentation_traces_as_one_graph(name):
    """What can be traced whole reads no value on the host, and so can be captured."""
    augment = with_images(name)
    traced = torch.compile(lambda frames, keys: augment(frames, Rng(keys)), backend="eager", fullgraph=True)
    torch._dynamo.reset()
    assert traced(FRAMES, torch.arange(COUNT)).equal(with_images(name)(FRAMES, Rng(torch.arange(COUNT))))
