"""Gives the Procgen engine other images, without compiling it.

The engine reads its images once per loaded copy of its library and ignores later requests. So each set of
images gets a private copy of the library, loaded beside a folder of links that stands in for the assets.
"""

import ctypes
import importlib.util
import os
import shutil
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from gym3.libenv import CEnv
from PIL import Image

from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.worlds import World
from harness.errors import StageError

_STATE_FUNCTIONS = [
    "int get_state(libenv_env *, int, char *, int);",
    "void set_state(libenv_env *, int, char *, int);",
]
_ALL_BACKGROUNDS = worlds.SPACE + worlds.PLATFORM + worlds.TOPDOWN + worlds.WATER
_FILLER = "misc_assets/character1.png"  # a small image for the slots that a world never shows
_WALLS = {
    **{
        f"platformer/tile{name}.png": "platformer/tileBlue_05.png"
        for name in ("Green_05", "Yellow_06", "Brown_06")
    },
    **{
        f"platformer/tile{name}.png": "platformer/tileBlue_08.png"
        for name in ("Green_08", "Yellow_09", "Brown_09")
    },
}
_FIXED_THEMES = {
    "climber": _WALLS
    | {
        f"platformer/player{colour}_{pose}.png": f"platformer/playerBlue_{pose}.png"
        for colour in ("Green", "Grey", "Red")
        for pose in ("stand", "walk1", "walk2", "walk4")
    },
    "jumper": _WALLS,
    "ninja": {
        f"misc_assets/tile_bricks{name}.png": "misc_assets/tile_bricksGrey.png" for name in ("Grown", "Red")
    },
    "dodgeball": {f"misc_assets/character{n}.png": "misc_assets/character1.png" for n in range(2, 12)},
    "bossfight": {
        f"misc_assets/laser{name}.png": "misc_assets/laserGreen14.png" for name in ("Red11", "Blue09")
    },
}
# The folders kenney and kenney-abstract take 85 MB in memory, and only these games draw from them.
_LARGE_SPRITES = {
    "coinrun": ("kenney/",),
    "heist": ("kenney/Ground/Dirt/dirtCenter.png",),
    "maze": ("kenney/Ground/Sand/sandCenter.png", "kenney/Enemies/mouse_move.png"),
}
_loading = threading.Lock()


@dataclass(frozen=True)
class Scenery:
    slots: tuple[str, ...]  # the files from which the game picks a background
    backgrounds: tuple[str, ...]
    sprites: tuple[tuple[str, str], ...]  # each image, with the one that replaces it
    large_sprites: tuple[str, ...]

    @classmethod
    def of(cls, world: World) -> "Scenery":
        group = worlds.BACKGROUNDS[world.game]
        slots = group + worlds.SPACE * (group is worlds.PLATFORM)
        is_easy_coinrun = world.game == "coinrun" and not world.is_hard
        if world.game == "chaser" or (is_easy_coinrun and len(world.backgrounds) < 2):
            slots = slots[:1]  # Chaser has one slot, and easy Coinrun never picks another by itself
        sprites = _FIXED_THEMES.get(world.game, {}) if world.fixed_themes else {}
        return cls(slots, world.backgrounds, tuple(sprites.items()), _LARGE_SPRITES.get(world.game, ()))

    @property
    def strip_tiles(self) -> int:
        """With more backgrounds than slots, they stand side by side in one image that the game scrolls.

        The strip has 2^k + 1 tiles, so that the scroll position of each is exact in floating point.
        """
        count = len(self.backgrounds)
        return 2 ** (count - 2).bit_length() + 1 if count > len(self.slots) else 0

    def placement(self, number: int) -> tuple[int, float | None]:
        """The slot, and the scroll position if it matters, that show background `number`."""
        return (0, number / (self.strip_tiles - 1)) if self.strip_tiles else (number, None)


def package_data() -> Path:
    # Importing procgen would import the obsolete gym, which prints a notice.
    spec = importlib.util.find_spec("procgen")
    if spec is None or spec.origin is None:
        raise StageError("Procgen is not installed; reinstall this package on Python 3.10 to 3.12")
    return Path(spec.origin).parent / "data"


def _write_strip(scenery: Scenery, assets: Path, path: Path) -> None:
    side = 500  # of the top-down images, which therefore keep their pixels
    strip = Image.new("RGB", (side * scenery.strip_tiles, side))
    for number, name in enumerate(scenery.backgrounds):
        with Image.open(assets / name) as image:
            square = image.convert("RGB").crop((0, 0, min(image.size), min(image.size)))
        strip.paste(square.resize((side, side), Image.Resampling.NEAREST), (number * side, 0))
    strip.save(path, compress_level=0)


def _link_assets(scenery: Scenery, assets: Path, root: Path) -> None:
    """The links are relative, since a short one takes no block of the disk and is far quicker to delete."""
    (root / "stock").symlink_to(assets)
    links = dict.fromkeys(_ALL_BACKGROUNDS, f"stock/{_FILLER}")
    links |= {name: f"stock/{target}" for name, target in scenery.sprites}
    if scenery.strip_tiles:
        _write_strip(scenery, assets, root / "strip.png")
        links[scenery.slots[0]] = "strip.png"
    else:
        shown = scenery.backgrounds * (len(scenery.slots) if len(scenery.backgrounds) == 1 else 1)
        links |= {
            slot: f"stock/{name}" for slot, name in zip(scenery.slots, shown or scenery.slots, strict=False)
        }
    for folder, _, names in os.walk(assets):
        inside = Path(folder).relative_to(assets)
        (root / inside).mkdir(exist_ok=True)
        for name in (f"{inside}/{name}" for name in names):
            unused = name.startswith("kenney") and not name.startswith(scenery.large_sprites)
            target = links.get(name) or f"stock/{_FILLER if unused else name}"
            os.symlink("../" * len(inside.parts) + target, f"{root}/{name}")  # noqa: PTH211


class _Engine(CEnv):
    """gym3's engine, made safe for the garbage collector. It draws on `canvas`, if given one."""

    def __init__(self, *arguments: Any, canvas: np.ndarray | None, **options: Any) -> None:
        self._canvas = canvas
        super().__init__(*arguments, **options)
        # cffi takes a lock to look a function up for the first time. The collector may close this engine
        # while its own thread holds that lock for another.
        self._c_lib.libenv_close  # noqa: B018

    def _numpy_aligned(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        if self._canvas is not None and shape[1:] == self._canvas.shape[1:]:
            return self._canvas[: shape[0]].reshape(shape)  # which fails if it is too small
        return super()._numpy_aligned(shape, dtype)

    def _allocate_array(self, num: int, dtype: np.dtype) -> tuple[np.ndarray, Any]:
        """gym3 would hold a buffer on a memoryview, which CPython cannot collect safely in a cycle."""
        array = np.zeros(num, dtype)
        return array, self._ffi.from_buffer(array)


def _make(library: str, count: int, options: dict[str, Any], canvas: np.ndarray | None = None) -> CEnv:
    options = {
        "num_actions": 15,
        "distribution_mode": 0,
        "center_agent": True,
        "use_backgrounds": True,
    } | options
    return _Engine(
        count, library, c_func_defs=_STATE_FUNCTIONS, options=options, reuse_arrays=True, canvas=canvas
    )


@cache
def _original_library() -> Path:
    path = package_data() / "prebuilt" / "libenv.so"
    try:
        ctypes.CDLL(str(path))  # loads Qt, which the copies could not find from where they lie
    except OSError as error:
        raise StageError(f"Procgen cannot start ({error}); install libglib2.0-0 and libgl1") from None
    return path


@cache
def _library(scenery: Scenery) -> tuple[str, tempfile.TemporaryDirectory[str], CEnv]:
    folder = tempfile.TemporaryDirectory(prefix="harness-procgen-")
    shutil.copyfile(_original_library(), Path(folder.name, "libenv.so"))
    with tempfile.TemporaryDirectory(dir=folder.name) as root:
        _link_assets(scenery, package_data() / "assets", Path(root))
        options = {"env_name": "bigfish", "start_level": 0, "num_threads": 0, "resource_root": f"{root}/"}
        keeper = _make(folder.name, 1, options)  # reads the images, and keeps the library loaded
    # The loader knows a loaded library by its path, so an empty file can take the place of the 17 MB copy.
    Path(folder.name, "libenv.so").unlink()
    Path(folder.name, "libenv.so").touch()
    return folder.name, folder, keeper


def open_engine(
    scenery: Scenery, count: int, options: dict[str, Any], canvas: np.ndarray | None = None
) -> CEnv:
    with _loading:
        library = _library(scenery)[0]
    return _make(library, count, options, canvas)
