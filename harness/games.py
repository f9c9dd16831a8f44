"""What is known about each game without starting its simulator."""

import re
from dataclasses import dataclass

from harness.errors import InputError, choose, fold


def _images(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}.png" for name in names.split())


def _numbered(stem: str, count: int) -> str:
    return " ".join(f"{stem}{n}" for n in range(1, count + 1))


# Each group is in the engine's order, and its first image is the training background of easybg.
SPACE = _images(
    "space_backgrounds",
    "deep_space_01 spacegen_01 milky_way_01 ez_space_lite_01 meyespace_v1_01 eye_nebula_01 deep_sky_01 "
    f"space_nebula_01 {_numbered('Background-', 4)} parallax-space-backgound",
)
PLATFORM = _images(
    "platform_backgrounds",
    "alien_bg another_world_bg back_cave caverns cyberpunk_bg parallax_forest scifi_bg scifi2_bg "
    f"living_tissue_bg {_numbered('airadventurelevel', 4)} cave_background blue_desert blue_grass blue_land "
    "blue_shroom colored_desert colored_grass colored_land colored_shroom "
    f"{_numbered('landscape', 4)} {_numbered('battleback', 10)} sunrise",
) + _images("platform_backgrounds_2", " ".join(_numbered(stem, 4) for stem in ("beach", "fantasy", "candy")))
TOPDOWN = _images("topdown_backgrounds", f"floortiles {_numbered('backgrounddetailed', 8)}")
WATER = _images("water_backgrounds", f"{_numbered('water', 4)} {_numbered('underwater', 3)}")

BACKGROUNDS = {
    **dict.fromkeys(("bossfight", "caveflyer", "starpilot"), SPACE),
    **dict.fromkeys(("climber", "coinrun", "jumper", "miner", "ninja"), PLATFORM),
    **dict.fromkeys(("chaser", "dodgeball", "fruitbot", "heist", "leaper", "maze"), TOPDOWN),
    "bigfish": WATER,
    "plunder": WATER[:4],
}
PROCGEN = tuple(sorted(BACKGROUNDS))
# These fill the screen with one square background, so they can show more images than the engine has slots.
SQUARE_WORLDS = ("chaser", "dodgeball", "heist", "maze")
SPLITS = ("train", "test_bg", "test_lv")
LEVEL_LIMIT = 2**31 - 1
LEVEL_BLOCK = 2**30  # test_lv ends this far past the first training level, so tuning can have the other half

# The scores that count as 0 and 1 in easy mode, as in Procgen's code and rliable. Some papers use a minimum
# of 3 for Jumper and Leaper.
PROCGEN_RANGES: dict[str, tuple[float, float]] = {
    "bigfish": (1, 40),
    "bossfight": (0.5, 13),
    "caveflyer": (3.5, 12),
    "chaser": (0.5, 13),
    "climber": (2, 12.6),
    "coinrun": (5, 10),
    "dodgeball": (1.5, 19),
    "fruitbot": (-1.5, 32.4),
    "heist": (3.5, 10),
    "jumper": (1, 10),
    "leaper": (1.5, 10),
    "maze": (5, 10),
    "miner": (1.5, 13),
    "ninja": (3.5, 10),
    "plunder": (4.5, 30),
    "starpilot": (2.5, 64),
}

ACTION_REPEATS = {
    "ball_in_cup_catch": 4,
    "cartpole_swingup": 8,
    "cheetah_run": 4,
    "reacher_easy": 4,
    **dict.fromkeys(("finger_spin", "finger_turn_easy", "finger_turn_hard", "pendulum_swingup"), 2),
    **dict.fromkeys(("cartpole_balance", "cartpole_balance_sparse", "cartpole_swingup_sparse"), 2),
    **dict.fromkeys(("hopper_hop", "hopper_stand", "quadruped_run", "quadruped_walk", "reacher_hard"), 2),
    **dict.fromkeys(("acrobot_swingup", "walker_run", "walker_stand", "walker_walk"), 2),
}
ATARI = (
    *("alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing", "breakout"),
    *("chopper_command", "crazy_climber", "demon_attack", "freeway", "frostbite", "gopher", "hero"),
    *("jamesbond", "kangaroo", "krull", "kung_fu_master", "ms_pacman", "pong", "private_eye", "qbert"),
    *("road_runner", "seaquest", "up_n_down"),
)
BENCHMARK = {
    **dict.fromkeys(PROCGEN, "procgen"),
    **dict.fromkeys(ACTION_REPEATS, "dmc"),
    **dict.fromkeys(ATARI, "atari"),
}
STEP_UNIT = {"procgen": "environment steps", "dmc": "simulator steps", "atari": "agent steps"}
MODES = ("easybg", "easy", "easybg-test", "easy-test", "easybg-B")


def is_shortened(game: str, steps: int) -> bool:
    """Whether a budget is below the smallest at which the game's benchmark is published."""
    return steps < (20_000_000 if game in PROCGEN else 100_000)


def parse_mode(text: object) -> str:
    """The canonical spelling of a Procgen mode."""
    if counted := re.fullmatch(r"easybg0*([1-9]\d{0,2})", fold(str(text))):
        return "easybg" if counted[1] == "1" else f"easybg-{counted[1]}"
    mode = choose(text, MODES, "mode")
    if mode == "easybg-B":
        raise InputError("write the number of backgrounds in place of B, as in easybg-5")
    return mode


@dataclass(frozen=True)
class World:
    """One split of one mode of a Procgen game: everything that decides what the agent sees."""

    game: str
    backgrounds: tuple[str, ...]  # empty for the engine's own
    fixed_themes: bool  # one look for agent, walls and enemies, and one exit wall in Dodgeball
    first_level: int
    levels: int  # how many, counted from first_level
    skip_levels: int = 0  # of which the first few are left out


def _backgrounds(game: str, mode: str, unseen: bool) -> tuple[str, ...] | None:
    family, _, suffix = mode.partition("-")
    unseen = unseen or suffix == "test"
    if family == "easy":
        return () if not unseen else TOPDOWN if game in ("climber", "jumper", "ninja") else None
    group, count = BACKGROUNDS[game], int(suffix) if suffix.isdigit() else 1
    available = group + PLATFORM[:8] if game in SQUARE_WORLDS else group
    if count > len(available):
        raise InputError(f"{game} can train on at most {len(available)} backgrounds, not {count}")
    return (group[count:] or None) if unseen else available[:count]


def splits_of(game: str, mode: str) -> tuple[str, ...]:
    return tuple(split for split in SPLITS if _backgrounds(game, mode, split == "test_bg") is not None)


def world(game: str, mode: str, split: str, first_level: int = 0, levels: int = 200) -> World:
    """The world of a split, for an agent that trains on `levels` levels from `first_level` on."""
    backgrounds = _backgrounds(game, mode, split == "test_bg")
    if backgrounds is None:
        raise InputError(
            f"{game} has no unseen backgrounds in mode {mode}: easybg has them for every game, "
            "and easy for climber, jumper and ninja"
        )
    fixed = mode.startswith("easybg")
    if split == "test_lv":
        return World(
            game, backgrounds, fixed, first_level, min(LEVEL_BLOCK, LEVEL_LIMIT - first_level), levels
        )
    return World(game, backgrounds, fixed, first_level, levels)
