"""The figures that show no results: two galleries and four diagrams."""

import io
import subprocess
from collections.abc import Callable
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle

from harness import shipped
from harness.errors import StageError
from harness.report.canvas import BLUE, VERMILION

RL, DA, FROZEN = "#DDDDDD", "#9CCBE8", "#F6D9A8"
Point = tuple[float, float]


@cache
def _frames() -> dict[str, np.ndarray]:
    """Drawn by another process, so that a report needs neither torch nor the engine for anything else."""
    result = subprocess.run(
        shipped.python_command("harness.learn.augment.gallery", "main()"), capture_output=True
    )
    if result.returncode:
        raise StageError(result.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return dict(np.load(io.BytesIO(result.stdout)))


def _gallery(prefix: str, down: int) -> Figure:
    frames = {
        name.removeprefix(prefix): frame for name, frame in _frames().items() if name.startswith(prefix)
    }
    across = len(frames) // down
    figure = Figure((1.25 * across * down**0.5, 1.45 * down**1.5), layout="constrained")
    for axes, (name, frame) in zip(np.ravel(figure.subplots(down, across)), frames.items(), strict=True):
        axes.imshow(frame, interpolation="none")
        axes.set_title(name)
        axes.set_axis_off()
    return figure


def _sheet(width: float, height: float, scale: float = 0.6) -> tuple[Figure, Axes]:
    figure = Figure((width * scale, height * scale))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def _box(axes: Axes, centre: Point, size: Point, text: str, colour: str) -> None:
    corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
    axes.add_patch(
        FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.08", fc=colour, ec="#555555", lw=0.6)
    )
    axes.text(*centre, text, ha="center", va="center")


def _arrow(
    axes: Axes, start: Point, end: Point, colour: str = "#333333", style: str = "-|>", **more: object
) -> None:
    pen = {"arrowstyle": style, "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.1, **more}
    axes.annotate("", end, start, arrowprops=pen)


def schedules() -> Figure:
    figure, axes = _sheet(11, 3.4)
    axes.text(0.2, 2.7, "InDA", va="center", weight="bold")
    axes.text(0.2, 1.6, "ExDA", va="center", weight="bold")
    for round_ in range(4):
        _box(axes, (2.05 + 2.35 * round_, 2.7), (1.5, 0.65), "PPO × I", RL)
        _box(axes, (3.225 + 2.35 * round_, 2.7), (0.7, 0.65), "DA", DA)
    _box(axes, (4.4, 1.6), (6.2, 0.65), "PPO, with no augmentation", RL)
    _box(axes, (9.1, 1.6), (3.05, 0.65), "DA, with no rewards", DA)
    _arrow(axes, (1.3, 0.8), (10.65, 0.8))
    axes.text(
        6, 0.4, "training time (DA: distillation with augmented observations)", ha="center", va="center"
    )
    return figure


def losses() -> Figure:
    figure, axes = _sheet(11.4, 4.2)
    drac = ("DrAC: both sides move", [("o", "network θ", DA), ("φ(o)", "network θ", DA)])
    da = (
        "DA: a frozen teacher anchors both views",
        [("o", "student θ", DA), ("o", "frozen teacher", FROZEN), ("φ(o)", "student θ", DA)],
    )
    for left, (name, rows) in ((0.2, drac), (5.9, da)):
        axes.text(left + 2.6, 3.85, name, ha="center", va="center", weight="bold")
        heights = np.linspace(3, 0.6, len(rows)).tolist()
        for y, (frame, network, colour) in zip(heights, rows, strict=True):
            _box(axes, (left + 0.45, y), (0.8, 0.55), frame, "white")
            _box(axes, (left + 2.25, y), (1.8, 0.55), network, colour)
            _box(axes, (left + 4.05, y), (0.8, 0.55), "π, V", "white")
            for x in (left + 0.85, left + 3.15):
                _arrow(axes, (x, y), (x + 0.5, y))
        pulls = (
            [(heights[0], heights[1], "<|-|>")]
            if len(rows) == 2
            else [(y, heights[1], "-|>") for y in heights[::2]]
        )
        for start, end, style in pulls:
            gap = 0.3 if end > start else -0.3
            _arrow(axes, (left + 4.05, start + gap), (left + 4.05, end - gap), VERMILION, style)
            axes.text(left + 4.2, (start + end) / 2, "KL + MSE", va="center", color=VERMILION, size=7)
    return figure


def projection() -> Figure:
    figure, axes = _sheet(11, 3.9)
    for x, name, along in (
        (0.6, "No conflict: the gradients are added", 1.2),
        (7.0, "Conflict: the opposing part is dropped", -1.3),
    ):
        axes.text(x + (2 if along > 0 else 1), 3.55, name, ha="center", va="center", weight="bold")
        main, auxiliary, total = (x + 2.6, 0.7), (x + along, 2.6), (x + 2.6 + max(along, 0), 2.6)
        for end, colour, label, lift in (
            (main, VERMILION, "PPO's gradient", -0.35),
            (auxiliary, BLUE, "auxiliary", 0.22),
            (total, "black", "PAGrad", 0.22),
        ):
            _arrow(axes, (x, 0.7), end, colour, linewidth=1.6)
            axes.text(end[0], end[1] + lift, label, color=colour, ha="center", va="center")
        if along < 0:
            _arrow(axes, (x, 0.7), (x, 2.6), BLUE, linestyle="--")
            axes.text(x + 0.1, 2.82, "projected", color=BLUE, ha="center", va="center")
        axes.plot([auxiliary[0], total[0], main[0]], [2.6, 2.6, 0.7], ":", color="#777777", linewidth=0.8)
    return figure


def groups() -> Figure:
    figure, axes = _sheet(11, 4.3)
    columns = (
        ("Group 1", "The view follows the agent", "Climber, Coinrun,\nFruitbot, Jumper, Ninja"),
        ("Group 2", "Both changes are safe", "Heist, Maze"),
        ("Group 3", "Colours carry meaning", "Bigfish, Chaser,\nDodgeball, Plunder"),
    )
    for place, (name, why, members) in enumerate(columns):
        x = 2 + 3.5 * place
        axes.text(x, 3.95, name, ha="center", va="center", weight="bold")
        axes.text(x, 3.55, why, ha="center", va="center", style="italic")
        _box(axes, (x, 2.55), (3.2, 1.3), members, "white")
    for x, y, text, colour in ((0.4, 1.1, "random color", FROZEN), (3.9, 0.35, "crop", DA)):
        axes.add_patch(Rectangle((x, y), 6.7, 0.55, color=colour))
        axes.text(x + 3.35, y + 0.275, text, ha="center", va="center")
    return figure


PICTURES: dict[str, Callable[[], Figure]] = {
    "splits": lambda: _gallery("split ", down=2),
    "augmentations": lambda: _gallery("augmentation ", down=1),
    **{draw.__name__: draw for draw in (schedules, losses, projection, groups)},
}
