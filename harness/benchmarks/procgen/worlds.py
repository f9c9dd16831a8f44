"""Procgen's backgrounds, modes and splits, which need no simulator."""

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

MODES = ("easybg", "easy", "hard", "easybg-test", "easy-test", "easybg-B")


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
    is_hard: bool = False


def _backgrounds(game: str, mode: str, unseen: bool) -> tuple[str, ...] | None:
    family, _, suffix = mode.partition("-")
    unseen = unseen or suffix == "test"
    if family == "hard":
        return None if unseen else ()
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
    """The world of a split, for an agent that trains on `levels` levels from `first_level` on, or on all."""
    if split not in SPLITS:
        raise InputError(f"{game} has no split {split}; Procgen has {', '.join(SPLITS)}")
    backgrounds = _backgrounds(game, mode, split == "test_bg")
    if backgrounds is None:
        raise InputError(
            f"{game} has no unseen backgrounds in mode {mode}: easybg has them for every game, "
            "and easy for climber, jumper and ninja"
        )
    fixed, is_hard = mode.startswith("easybg"), mode == "hard"
    if split == "test_lv" or not levels:
        block = min(LEVEL_BLOCK, LEVEL_LIMIT - first_level)
        return World(game, backgrounds, fixed, first_level, block, levels, is_hard)
    return World(game, backgrounds, fixed, first_level, levels, 0, is_hard)
