"""The test splits of DeepMind Control, and the files that users give for them."""

import io
import json
from typing import Annotated, Any

from harness.lazy import np, torch
from harness.settings.data import DataKind
from harness.settings.fields import Section

_LEVELS = ("easy", "hard")
COLOURS, VIDEOS = (tuple(f"{kind}_{level}" for level in _LEVELS) for kind in ("color", "video"))
CAMERAS = tuple(f"{kind}_{level}" for kind in ("rotate", "shift", "rotate_shift") for level in _LEVELS)
COLOUR_KEYS = ("self_rgb", "grid_rgb1", "grid_rgb2", "skybox_rgb")
# How far the camera pans and tilts in shift_hard, in degrees, for the domains that DMC-GB2 defines it on.
CAMERA_RANGES = {
    "walker": (10, -10, 10),
    "cheetah": (10, -10, 10),
    "cartpole": (8, -10, 10),
    "finger": (6, -6, 12),
    "ball_in_cup": (6, -6, 12),
}
MOST_VIDEO_FRAMES = 1001  # an episode shows no more


def domain_of(game: str) -> str:
    return "ball_in_cup" if game.startswith("ball_in_cup") else game.partition("_")[0]


def read_colours(file: io.BytesIO) -> list[dict[str, Any]]:
    """JSON, or the benchmark's own .pt file, from which nothing but NumPy's arrays is unpickled."""
    if file.getvalue().lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"["):
        entries = json.load(file)
    else:
        rebuild = np.zeros(0).__reduce__()[0], "numpy.core.multiarray._reconstruct"
        allowed: list[Any] = [rebuild, np.ndarray, np.dtype, type(np.dtype(float))]
        with torch.serialization.safe_globals(allowed):
            entries = torch.load(file, weights_only=True)
    colours = [{key: np.array(entry[key], float).reshape(3) for key in COLOUR_KEYS} for entry in entries]
    if not colours:
        raise ValueError("the list is empty")
    return colours


def read_video(file: io.BytesIO, most: int = MOST_VIDEO_FRAMES) -> Any:
    """Yields its first frames."""
    import av

    with av.open(io.BytesIO(file.getvalue()), "r") as container:
        for frame, _ in zip(container.decode(video=0), range(most), strict=False):
            yield frame.to_ndarray(format="rgb24")


def _first_frame(file: io.BytesIO) -> Any:
    return next(read_video(file, 1))


COLOUR_LIST = DataKind("a list of colours", (".json", ".pt"), read_colours)
VIDEO_FOLDER = DataKind("videos", (".mp4", ".mkv", ".webm", ".mov", ".avi"), _first_frame, 1000)
_Colours = Annotated[Any, COLOUR_LIST, "A file with this split's colours. Without one, they are drawn."]
_Videos = Annotated[Any, VIDEO_FOLDER, "A folder with the videos that this split shows behind the agent."]


class SplitFiles(Section, name="eval"):
    color_easy: _Colours = None
    color_hard: _Colours = None
    video_easy: _Videos = None
    video_hard: _Videos = None
