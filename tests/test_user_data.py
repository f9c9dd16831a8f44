"""DeepMind Control's test splits, the strong augmentations, and the files that users give for them."""

import colorsys
import json
import shutil
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from support import TINY_SAC, cli, plan, tiny_sweep, write
from torch.nn import functional

import harness
from harness import InputError, Rng
from harness.benchmarks.dmc import scenes, splits
from harness.execute.local import Order
from harness.learn.augment import strong
from harness.plan.runs import plan_runs


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    Path("videos").mkdir(), Path("images/forest").mkdir(parents=True)
    with av.open("videos/a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", width=128, height=96)
        for colour in ((250, 0, 0), (0, 0, 250)):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (128, 96), colour))))
        container.mux(stream.encode())
    Image.new("RGB", (50, 30), (200, 100, 0)).save("images/forest/1.PNG")
    Path("images/.DS_Store").touch()


def episode(game, **options):
    with closing(harness.make_env(game, action_repeat=20, **options)) as envs:
        frames, rewards = [envs.reset()[0][0, ..., -3:]], []
        for action in np.random.default_rng(0).uniform(-1, 1, (3, *envs.action_space.shape)):
            seen, reward, *_ = envs.step(action)
            frames.append(seen[0, ..., -3:]), rewards.append(reward[0])
        return np.array(frames), rewards, envs.envs[0]._env._env.physics.get_state()


@pytest.mark.parametrize("split", [*splits.COLOURS, *splits.VIDEOS, *splits.CAMERAS])
def test_a_split_changes_the_frames_and_neither_rewards_nor_physics(split):
    files = "videos" if split in splits.VIDEOS else None
    (usual, rewards, state), changed = (
        episode("walker_walk"),
        episode("walker_walk", split=split, files=files),
    )
    assert (
        changed[1] == rewards and (changed[2] == state).all() and (changed[0] != usual).any(-1).mean() > 0.15
    )
    if files:  # the video loops between red and blue
        shares = [
            (frame[..., channel] > 220).mean()
            for frame, channel in zip(changed[0], (0, 2, 0, 2), strict=True)
        ]
        assert min(shares) > (0.85 if split == "video_hard" else 0.15)


def test_a_list_of_the_stock_colours_gives_the_stock_frames():
    stock = dict(
        zip(
            splits.COLOUR_KEYS,
            [[0.7, 0.5, 0.3], [0.1, 0.2, 0.3], [0.2, 0.3, 0.4], [0.4, 0.6, 0.8]],
            strict=True,
        )
    )
    write(json.dumps([stock]), "list.json")
    torch.save([{key: np.array(colour) for key, colour in stock.items()}], "list.pt")
    usual = episode("cartpole_swingup")[0]
    for name in ("list.json", "list.pt"):
        assert (episode("cartpole_swingup", split="color_hard", files=name)[0] == usual).all()


def test_the_green_screen_and_the_camera_by_hand():
    pixels = np.random.default_rng(0).integers(256, size=(1, 500, 3))
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0] / 255]) * (360, 255, 255)
    assert (
        scenes.is_green_screen(pixels)[0] == ((hsv >= (100, 80, 70)) & (hsv <= (185, 255, 255))).all(1)
    ).all()
    for seed in range(20):
        x, y, z = scenes.camera_turn("shift_hard", "cartpole", np.random.default_rng(seed))[:, 2]
        assert max(
            abs(np.degrees(np.arctan2(x, z))) / 8, abs(np.degrees(np.arcsin(y))) / 10
        ) == pytest.approx(1)
        assert scenes.camera_turn("rotate_easy", "", np.random.default_rng(seed))[0, 0] > -1e-9


def test_the_strong_augmentations():
    frames, rng = torch.randint(256, (60, 12, 12, 6), dtype=torch.uint8), Rng.seeded(0, 60)
    kernels = Rng.seeded(0, 60).normal((3, 3, 3, 3))
    planes = functional.pad(frames[7].permute(2, 0, 1).view(2, 3, 12, 12) / 255, (1, 1, 1, 1), "replicate")
    expected = 255 * functional.conv2d(planes, kernels[7]).sigmoid().flatten(0, 1).permute(1, 2, 0)
    torch.testing.assert_close(strong.sigmoid_conv(frames, rng)[7], expected, atol=1e-3, rtol=1e-4)
    images = torch.full((3, 12, 12, 3), 100, dtype=torch.uint8)
    assert strong.overlay(frames, rng, images).equal(frames / 2 + 50)
    grey = torch.full((600, 12, 12, 3), 200, dtype=torch.uint8)  # which turning and shifting leave as it is
    means = strong.geo_or_photo(grey, Rng.seeded(1, 600), images).mean((1, 2, 3)).round()
    assert [(means == value).float().mean() for value in (200, 150)] == pytest.approx(
        [1 / 2, 1 / 6], abs=0.06
    )


def names(*overrides):
    [run] = plan(*TINY_SAC, "method=svea", "augmentation=overlay", "eval.splits=video_easy", *overrides)
    return run.stages[0].name, run.finals[0].stage.name


def test_files_name_a_stage_by_their_content():
    before = names("overlay.images=images", "eval.video_easy=videos")
    shutil.move("images", "elsewhere")
    assert names("overlay.images=elsewhere", "eval.video_easy=videos") == before
    shutil.copy("videos/a.mp4", "videos/b.mp4")
    trained, scored = names("overlay.images=elsewhere", "eval.video_easy=videos")
    assert trained == before[0] and scored != before[1]
    Image.new("RGB", (50, 30)).save("elsewhere/forest/1.PNG")
    assert names("overlay.images=elsewhere", "eval.video_easy=videos")[0] != before[0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["eval.video_easy=videos"], "name them with overlay.images"),
        (["overlay.images=images"], "name it with eval.video_easy"),
        (["overlay.images=nowhere"], "cannot read .*nowhere"),
        (["overlay.images=videos"], "holds no images"),
        (["method=sac_state", "eval.splits=color_hard"], "sees states"),
        (["method=sac", "game=hopper_hop", "eval.splits=shift_easy"], "defined only for"),
        (["method=ppo", "game=maze", "eval.splits=color_easy"], "has no split"),
    ],
)
def test_what_is_missing_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        names(*overrides)


def test_a_file_that_cannot_be_decoded_is_refused_before_training(store):
    write("not a video", "videos/b.mp4")
    sweep = harness.load_sweep(tiny_sweep(*TINY_SAC, "eval.splits=video_easy", "eval.video_easy=videos"))
    with pytest.raises(InputError, match=r"b\.mp4 is not usable"):
        Order.of(sweep, plan_runs(sweep)).place(store)


@pytest.mark.slow
def test_from_a_users_files_to_a_report_on_a_machine_without_them():
    own = "overlay.images=../images", "eval.video_hard=../videos", "eval.splits=[color_hard, video_hard]"
    sweep = tiny_sweep(*TINY_SAC, "method=sada", "sac.update_period=1", *own, name="sweeps/mine.yaml")
    cli("run", sweep)
    results = cli("results", sweep)
    cli("export", sweep, "--weights")
    for folder in ("runs", "images", "videos"):
        shutil.rmtree(folder)
    sweep = cli("import", "mine.zip").partition("harness report ")[2].split()[0]
    assert cli("results", sweep) == results and "distribution fitted" in cli("report", sweep)
    assert harness.load_agent("sada").act(np.zeros((84, 84, 9), np.uint8)).shape == (1,)
    assert "lacks the files" in cli("run", sweep, "seed=1", expect=2)


def test_a_plugin_keeps_a_name_that_the_harness_took_later():
    write(
        "from harness import register\n@register('overlay')\ndef f(frames, rng, images=2): return frames",
        "o.py",
    )
    sweep = write("plugins: o.py\ngrid: {game: maze, method: drac, augmentation: overlay}")
    [component] = plan_runs(harness.load_sweep(sweep))[0].stages[0].spec.augmentations
    assert component.plugin and component.settings == {"images": 2} and not component.unnamed
