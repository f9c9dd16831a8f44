"""A task as one of its test splits shows it. Only textures, colours and the camera's view ever change."""

import io
import re
from typing import Any

import numpy as np
import torch
from matplotlib.colors import rgb_to_hsv
from scipy.spatial.transform import Rotation

from harness.benchmarks.dmc import splits
from harness.benchmarks.dmc.simulator import Dmc

_USUAL = {"self_rgb": (0.7, 0.5, 0.3), "grid_rgb1": (0.1, 0.2, 0.3), "skybox_rgb": (0.4, 0.6, 0.8)}
GREEN = (0.2, 0.8, 0.2)
POSES = 100


def drawn_colours(rng: np.random.Generator, is_hard: bool) -> dict[str, Any]:
    """From a distribution that was fitted to the benchmark's lists."""
    noise = dict(zip(_USUAL, rng.normal(0, 0.2 if is_hard else 0.1, (3, 3)), strict=True))
    colours = {key: usual + noise[key] for key, usual in _USUAL.items()}
    colours["grid_rgb2"] = colours["grid_rgb1"] + 0.1
    return {key: colour.clip(0, 1) for key, colour in colours.items()}


def camera_turn(split: str, domain: str, rng: np.random.Generator) -> np.ndarray:
    """A shift goes to one of 100 points on a rectangle's edge, and a rotation to one of 100 even angles."""
    is_hard, pan_and_tilt, roll = split.endswith("hard"), np.zeros(2), 0.0
    if "shift" in split:
        pan, low, high = splits.CAMERA_RANGES[domain]
        corners = np.array([(-pan, low), (pan, low), (pan, high), (-pan, high), (-pan, low)])
        side, along = divmod(rng.integers(POSES) * 4 / POSES, 1)
        start, end = corners[int(side) : int(side) + 2] / (1 if is_hard else 1.5)
        pan_and_tilt = start + along * (end - start)
    if "rotate" in split:
        roll = (2 * rng.integers(POSES) / POSES - 1) * (180 if is_hard else 90)
    return Rotation.from_euler("YXZ", [*pan_and_tilt, roll], degrees=True).as_matrix()


def is_green_screen(frame: np.ndarray) -> np.ndarray:
    hue, saturation, value = np.moveaxis(rgb_to_hsv(frame / 255), -1, 0)
    return (hue >= 100 / 360) & (hue <= 185 / 360) & (saturation >= 80 / 255) & (value >= 70 / 255)


class Scene(Dmc):
    def __init__(self, game: str, split: str, files: list[io.BytesIO], **options: Any) -> None:
        """`files` are the split's videos, or its list of colours if the user has one."""
        super().__init__(game, **options)
        self._split, self._domain, self._files = split, splits.domain_of(game), files
        self._turn, self._video = np.eye(3), list[np.ndarray]()
        self._colours = splits.read_colours(files[0]) if files and split in splits.COLOURS else []
        if split in splits.VIDEOS:
            textures = ("skybox", "grid") if split == "video_hard" else ("skybox",)
            names = {"skybox": ("rgb", "rgb2", "markrgb"), "grid": ("rgb1", "rgb2", "markrgb")}
            self._paint({f"{texture}_{name}": GREEN for texture in textures for name in names[texture]})

    def _paint(self, colours: dict[str, Any]) -> None:
        """MuJoCo makes textures while compiling, so they come from a model that holds nothing else."""
        import mujoco
        from dm_control.suite.common import ASSETS

        physics, model = self._env.physics, self._env.physics.model.ptr
        if "self_rgb" in colours:
            model.material("self").rgba[:3] = colours["self_rgb"]
        for texture, asset in (("grid", "materials"), ("skybox", "skybox")):
            xml = ASSETS[f"./common/{asset}.xml"].decode()
            for key in (key for key in colours if key.startswith(texture)):
                name = "rgb1" if key == "skybox_rgb" else key.partition("_")[2]
                xml = re.sub(
                    rf' {name}="[^"]*"', f' {name}="{" ".join(map(str, colours[key]))}"', xml, count=1
                )
            pixels, own = mujoco.MjModel.from_xml_string(xml).tex_data, model.texture(texture).id
            model.tex_data[model.tex_adr[own] : model.tex_adr[own] + len(pixels)] = pixels
            with physics.contexts.gl.make_current() as context:
                context.call(mujoco.mjr_uploadTexture, model, physics.contexts.mujoco.ptr, own)

    def _begin(self, seed: int) -> Any:
        rng = np.random.default_rng([seed, 1])
        if self._split in splits.COLOURS:
            listed = self._colours and self._colours[rng.integers(len(self._colours))]
            self._paint(listed or drawn_colours(rng, self._split == "color_hard"))
        elif self._split in splits.VIDEOS:
            self._video = list(
                map(self._resized, splits.read_video(self._files[rng.integers(len(self._files))]))
            )
        else:
            self._turn = camera_turn(self._split, self._domain, rng)
        return super()._begin(seed)

    def _resized(self, frame: np.ndarray) -> np.ndarray:
        """Without smoothing, as in the benchmark."""
        planes = torch.from_numpy(frame).permute(2, 0, 1)[None].float()
        return (
            torch.nn.functional.interpolate(planes, self._side, mode="bilinear")[0]
            .permute(1, 2, 0)
            .byte()
            .numpy()
        )

    def _render(self, side: int) -> np.ndarray:
        view = self._env.physics.data.cam_xmat[self._camera]
        usual = view.copy()
        view[:] = (usual.reshape(3, 3) @ self._turn).ravel()
        frame = super()._render(self._side if self._video else side)
        view[:] = usual
        if self._video:
            behind = self._video[len(self._history) % len(self._video)]
            return np.where(is_green_screen(frame)[..., None], behind, frame)
        return frame
