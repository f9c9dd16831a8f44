"""The real engine. These tests need no torch, so CI also runs them on Python 3.10's official wheel."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, VectorEnv
from PIL import Image

import harness
from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.scenery import package_data
from harness.benchmarks.procgen.simulator import Procgen, level_range
from harness.benchmarks.procgen.snapshot import with_background

# Drawn by the authors' fork of the engine, kbc-6723/es-da.
FORK = np.load(Path(__file__).parent / "data" / "easybg_frames.npz")


@pytest.mark.parametrize("key", list(FORK))
def test_frames_agree_with_the_authors_fork(key):
    game, level = key.split("/")[0], int(key.split("/")[1])
    env = harness.make_env(game, levels=range(level, level + 1))
    frames = [env.reset()[0][0]] + [env.step([(7 * k + level) % 15])[0][0] for k in range(63)]
    differing = (np.stack([frames[0], frames[31], frames[63]]) != FORK[key]).any(-1)
    assert differing.mean() <= 0.001


@pytest.mark.parametrize("mode", ["easy", "hard"])
@pytest.mark.parametrize("game", worlds.PROCGEN)
def test_easy_and_hard_are_the_stock_engine(game, mode):
    from procgen import ProcgenGym3Env

    stock = ProcgenGym3Env(8, game, distribution_mode=mode, num_levels=200, rand_seed=5, num_threads=0)
    env = harness.make_env(game, mode, num_envs=8, seed=5)
    for actions in np.random.default_rng(0).integers(15, size=(150, 8)):
        stock.act(actions)
        frames, rewards, ended, _, _ = env.step(actions)
        expected = stock.observe()
        assert all(
            map(np.array_equal, (rewards, frames, ended), (expected[0], expected[1]["rgb"], expected[2]))
        )


def first_frames(world, levels):
    frames = {n: Procgen(world, 1, 0, levels=range(n, n + 1)).frames[0].copy() for n in set(levels)}
    return np.stack([frames[n] for n in levels])


@pytest.mark.parametrize(
    ("game", "mode"),
    [(game, "easybg") for game in worlds.PROCGEN]
    + [("jumper", "easy"), ("climber", "easy"), ("ninja", "easy")],
)
def test_test_bg_shows_every_unseen_background_and_never_the_training_one(game, mode):
    """Each frame is set beside the same level drawn by an engine that holds one image and nothing else."""
    group = worlds.BACKGROUNDS[game]
    unseen = group[1:] if mode == "easybg" else worlds.TOPDOWN
    env = harness.make_env(game, mode, "test_bg", num_envs=400)
    frames, info = env.reset()
    frames, levels = frames.astype(int), info["level_seed"].tolist()
    assert set(levels) <= set(level_range(worlds.world(game, mode, "train")))

    def showing(image, chosen):
        return first_frames(worlds.World(game, (image,), mode == "easybg", 0, 200), chosen)

    trained = first_frames(worlds.world(game, mode, "train"), levels)
    assert ((frames != trained).any(-1).mean((1, 2)) > 0.02).all()
    assert {level % len(unseen) for level in levels} == set(range(len(unseen)))
    # Each image needs an engine of its own, so most games check only two.
    checked = {"chaser": range(8), "heist": range(8), "coinrun": (0, 23, 47)}
    for number in checked.get(game, (0, 2)):
        rows = [row for row, level in enumerate(levels) if level % len(unseen) == number][:3]
        alone = showing(unseen[number], [levels[row] for row in rows])
        assert (frames[rows] != alone).any(-1).mean() <= 0.001


def test_coinrun_shows_each_of_its_unseen_backgrounds():
    env = Procgen(worlds.world("coinrun", "easybg", "test_bg"), 16, 0)
    states, frames = env.state(), set()
    for slot in range(48):
        env.restore([with_background(state, slot, None) for state in states])
        frames.add(env.frames.tobytes())
    trained = Procgen(worlds.world("coinrun", "easybg", "train"), 16, 0)
    # Six of the 48 files have one of two plain skies in the part that the camera sees.
    assert len(frames) == 48 - 6 + 2 and trained.frames.tobytes() not in frames


def test_chaser_shows_the_pixels_of_the_unseen_files_after_episodes_end():
    small = []
    for name in worlds.TOPDOWN:
        with Image.open(package_data() / "assets" / name) as image:
            small.append(np.asarray(image.convert("RGB").resize((64, 64), Image.Resampling.NEAREST)))
    env, seen, rng = harness.make_env("chaser", split="test_bg", num_envs=8), set(), np.random.default_rng(0)
    for _ in range(1200):
        frames, _, ended, _, _ = env.step(rng.integers(15, size=8))
        for frame in frames[ended]:
            seen.add(int(np.argmax([(frame == image).all(-1).sum() for image in small])))
    assert seen == set(range(1, 9))


@pytest.mark.parametrize("game", worlds.PROCGEN)
def test_test_lv_never_plays_a_training_level(game):
    played = {}
    for split in ("train", "test_lv"):
        env, rng = harness.make_env(game, split=split, num_envs=64), np.random.default_rng(0)
        played[split] = {
            level for _ in range(60) for level in env.step(rng.integers(15, size=64))[4]["level_seed"]
        }
    train, held_out = (level_range(worlds.world(game, "easybg", split)) for split in played)
    assert train.start == 0 and train.stop == held_out.start
    assert max(played["train"]) < train.stop <= min(played["test_lv"])


def test_dodgeball_trains_on_200_levels_with_the_exit_at_the_bottom():
    levels = set(harness.make_env("dodgeball", num_envs=2500).reset()[1]["level_seed"])
    assert len(levels) == 200
    assert {level for level in levels if level < 24} == {0, 1, 7, 12, 13, 14, 16, 17, 20}
    with pytest.raises(harness.InputError, match="exit wall"):
        harness.make_env("dodgeball", levels=range(2, 7))


@pytest.mark.parametrize("count", [2, 5, 15])
def test_easybg_b_trains_on_b_backgrounds(count):
    world = worlds.world("heist", f"easybg-{count}", "train")
    assert len(set(world.backgrounds)) == count
    drawn = first_frames(world, range(count)).astype(int)
    for level, image in enumerate(world.backgrounds[:9]):
        alone = first_frames(worlds.World("heist", (image,), True, 0, 200), [level])[0]
        assert np.abs(drawn[level] - alone).mean() < (3 if count > 9 else 1e-9)  # a strip resamples


def test_the_oracle_trains_on_the_test_backgrounds():
    oracle, _ = harness.make_env("maze", "easybg-test", "train", 16).reset()
    assert np.array_equal(oracle, harness.make_env("maze", "easybg", "test_bg", 16).reset()[0])


@pytest.mark.parametrize("game", ["climber", "jumper", "ninja"])
def test_easybg_fixes_the_themes_that_easy_varies(game):
    black = (
        worlds.World(game, worlds.TOPDOWN[:1], True, 0, 200),
        worlds.World(game, worlds.TOPDOWN[:1], False, 0, 200),
    )
    fixed, varied = (first_frames(world, range(40)) for world in black)
    same = [np.array_equal(a, b) for a, b in zip(fixed, varied, strict=True)]
    assert any(same) and not all(same)
    assert len(np.unique(fixed.reshape(-1, 3), axis=0)) < len(np.unique(varied.reshape(-1, 3), axis=0))


@pytest.mark.parametrize("game", ["dodgeball", "chaser", "coinrun"])
def test_a_restored_state_plays_on_exactly(game):
    world, actions = (
        worlds.world(game, "easybg", "test_bg"),
        np.random.default_rng(0).integers(15, size=(600, 4)),
    )
    first, second = Procgen(world, 4, seed=1), Procgen(world, 4, seed=2, threads=2)
    for action in actions[:100]:
        first.step(action)
    second.restore(first.state())
    for action in actions[100:]:
        assert all(map(np.array_equal, first.step(action), second.step(action)))
        assert np.array_equal(first.frames, second.frames)


def test_make_env_is_a_gymnasium_vector_environment():
    env = harness.make_env("Heist", split="test-bg", num_envs=3, seed=4)
    frames, _ = env.reset()
    assert isinstance(env, VectorEnv) and env.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    assert frames.shape == (3, 64, 64, 3) and frames.dtype == np.uint8
    kept = frames.copy()
    assert env.step(env.action_space.sample())[0] in env.observation_space
    assert np.array_equal(frames, kept) and np.array_equal(env.reset(seed=4)[0], kept)
    assert not np.array_equal(env.reset()[0], kept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "hiest"}, "did you mean 'heist'"),
        ({"game": "heist", "mode": "easy", "split": "test_bg"}, "no unseen backgrounds"),
        ({"game": "heist", "num_envs": 0}, "num_envs"),
        ({"game": "heist", "levels": range(0)}, "levels"),
        ({"game": "bigfish", "mode": "easybg-9"}, "at most 7"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(harness.InputError, match=message):
        harness.make_env(**arguments)


def test_starting_the_engine_prints_nothing():
    code = "import harness; harness.make_env('maze').reset()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


COLLECT = """
import gc, harness
for threshold in range(5, 200, 15):  # so that the engine's parts fall into different generations
    gc.set_threshold(threshold, 10**6)
    env = harness.make_env("chaser")
    env.cycle = env
    lock = env._envs._engine._ffi._lock
    del env
    with lock:  # as when the collector strikes while another engine is being opened
        gc.collect()
"""


def test_an_engine_in_a_cycle_is_collected_quietly_and_without_a_lock():
    result = subprocess.run([sys.executable, "-c", COLLECT], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("game", ["maze", "dodgeball"])
def test_unlimited_levels(game):
    train, test = (worlds.world(game, "easybg", split, levels=0) for split in ("train", "test_lv"))
    assert train == test and len(level_range(train)) == 2**30
    assert Procgen(train, 8, 0).levels.max() > 10**6
