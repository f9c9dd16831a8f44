"""What all figures share: colours, the grid of panels, and saving without a date."""

import textwrap
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from harness.report.declaration import Column
from harness.report.labels import LATEX, plain

Pen = dict[str, Any]
# These colours and the methods' own are Okabe and Ito's or Paul Tol's, made for colour-blind readers.
BLUE, VERMILION = "#0072B2", "#D55E00"
VARIANT_COLOURS = ("#009988", "#EE3377", "#CCBB44", "#33BBEE", "#AA3377", "#228833", "#EE7733", "#BBBBBB")
_DASHES = ("--", "-.", ":")
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "legend.fontsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "legend.frameon": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "axes.axisbelow": True,
}


def style() -> AbstractContextManager[None]:
    return mpl.rc_context({**mpl.rcParamsDefault, **_STYLE, "backend": "agg"})


def pens(columns: Iterable[Column]) -> dict[str, Pen]:
    """Each method has its colour. Its further variants in one figure get other colours, and dashes."""
    unique = {column.label: column for column in columns}
    chosen: dict[str, Pen] = {}
    for label, column in sorted(
        unique.items(), key=lambda item: any(v is not None for v in item[1].where.values())
    ):
        colour = column.entry and column.entry.colour
        if column.is_cited:
            chosen[label] = {"color": colour or "#777777", "linestyle": "-"}
        elif colour and all(
            pen["color"] != colour or unique[other].is_cited for other, pen in chosen.items()
        ):
            chosen[label] = {"color": colour, "linestyle": "-"}
    others = zip([label for label in unique if label not in chosen], cycle(VARIANT_COLOURS), cycle(_DASHES))
    chosen |= {label: {"color": colour, "linestyle": dashes} for label, colour, dashes in others}
    return {label: chosen[label] for label in unique}


class Canvas:
    """Panels under a legend. Sizes are in inches, since a layout engine would double a report's time."""

    def __init__(self, count: int, across: int, legend: Sequence[Any] = (), left: float = 0.62) -> None:
        down, panel = -(-count // across), (2.9, 2.25) if across < 3 else (2.25, 1.9)
        width = max(across * panel[0] + left - 0.5, 4.6)
        longest = max((len(plain(handle.get_label())) for handle in legend), default=1)
        per_line = max(1, min(len(legend), int(width / (0.6 + 0.065 * longest))))
        header = 0.12 + 0.18 * -(-len(legend) // per_line)
        height = down * panel[1] + header + 0.16
        self.figure = Figure((width, height))
        cell = (width - left + 0.5) / across
        self.axes: list[Axes] = []
        for place in range(count):
            row, column = divmod(place, across)
            x, y = left + column * cell, 0.16 + (down - 1 - row) * panel[1] + 0.42
            self.axes.append(
                self.figure.add_axes(
                    (x / width, y / height, (cell - 0.66) / width, (panel[1] - 0.68) / height)
                )
            )
            self.axes[-1].grid(True)
            self.axes[-1].locator_params(nbins=5)
        if legend:
            labels = [handle.get_label() for handle in legend]
            drawn = self.figure.legend(legend, labels, loc="upper center", ncols=per_line, columnspacing=1.4)
            for text, label in zip(drawn.get_texts(), labels, strict=True):
                text.set(**typeset(label))

    def stamp(self, warning: str) -> None:
        if warning:
            self.figure.text(
                0.99, 0.01, warning.capitalize(), ha="right", va="bottom", size=7, color="#AA3300"
            )


def typeset(label: str) -> dict[str, Any]:
    """A text's properties. A label in LaTeX has its formulas set, as far as matplotlib knows them."""
    with suppress(ValueError):
        if label.startswith(LATEX):
            MathTextParser("path").parse(plain(label))
            return {"text": plain(label), "parse_math": True}
    return {"text": plain(label), "parse_math": False}


def title(axes: Axes, text: str) -> None:
    shown = text if text.startswith(LATEX) else textwrap.shorten(text, 42, placeholder="…")
    axes.set_title("", y=1.0, pad=4).set(**typeset(shown))


def save(figure: Figure, stem: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        figure.savefig(f"{stem}.png", dpi=150)
