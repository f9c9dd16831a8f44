"""Draws the figures that show results."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.report import canvas
from harness.report.canvas import Pen
from harness.report.cells import Cells
from harness.report.labels import plain
from harness.report.panels import Panel, panels_of

_ARM_COLOURS = {"identity": "#555555", "crop": "#4477AA", "random color": "#EE7733"}
_ROWS = ("bars", "intervals")


def _draw_curves(axes: Axes, panel: Panel, pens: dict[str, Pen]) -> None:
    scale, unit = 1.0, ""
    if "steps" in panel.x_label and (largest := max(curve.x.max() for curve in panel.curves)) >= 1e4:
        scale, unit = (1e6, " (millions)") if largest >= 1e6 else (1e3, " (thousands)")
    panel.x_label += unit
    for curve in reversed(panel.curves):  # where runs share their beginning, the first one shows
        pen = pens[curve.label]
        axes.fill_between(curve.x / scale, *curve.band, color=pen["color"], alpha=0.15, linewidth=0)
        axes.plot(curve.x / scale, curve.y, marker="o" if len(curve.x) < 10 else "", markersize=2.5, **pen)


def _draw_ablation(axes: Axes, panel: Panel, pens: dict[str, Pen]) -> None:
    assert panel.ticks
    places = list(panel.ticks)
    if 0 < 8 * min(places) <= max(places):
        axes.set_xscale("log")
        axes.minorticks_off()
    for curve in panel.curves:
        if np.isnan(curve.x[0]):  # a method that does not vary the setting
            axes.axhline(curve.y[0], **pens[curve.label] | {"linewidth": 0.9})
            axes.axhspan(*curve.band[:, 0], color=pens[curve.label]["color"], alpha=0.1, linewidth=0)
        else:
            errors = curve.band[1] - curve.y
            axes.errorbar(
                curve.x, curve.y, errors, marker="o", markersize=3, elinewidth=0.7, **pens[curve.label]
            )
    for default in panel.defaults:
        axes.axvline(default, color="#777777", linestyle=":", linewidth=0.9)
    shown = places[:: -(-len(places) // 6)]
    is_crowded = sum(len(panel.ticks[place]) + 1 for place in shown) > 24
    axes.set_xticks(shown, [panel.ticks[place] for place in shown], rotation=20 * is_crowded)
    axes.margins(x=0.1)


def _draw_rows(axes: Axes, panel: Panel, is_labelled: bool) -> None:
    columns, pens = panel.part.columns, canvas.pens(panel.part.columns)
    for place, (column, row) in enumerate(zip(columns, panel.rows, strict=True)):
        if row is None:
            axes.text(
                0.02, place, "missing", va="center", color="#777777", transform=axes.get_yaxis_transform()
            )
            continue
        colour, across = pens[column.label]["color"], [place, place]
        if panel.part.kind == "intervals":
            span = row.interval or (row.value, row.value)
            axes.plot(span, across, color=colour, linewidth=5, alpha=0.45, solid_capstyle="butt")
            axes.plot(row.value, place, "|", color=colour, markersize=8, markeredgewidth=1.5)
        elif column.is_cited:
            axes.barh(place, row.value, 0.65, color="white", edgecolor=colour, hatch="////")
        else:
            axes.barh(place, row.value, 0.65, color=colour, alpha=0.75)
            if row.interval:
                axes.plot(row.interval, across, "|-", color="#222222", linewidth=0.8)
    axes.set_yticks(range(len(columns)), [plain(column.label) if is_labelled else "" for column in columns])
    for text, column in zip(axes.get_yticklabels(), columns, strict=True):
        text.set_parse_math(canvas.typeset(column.label)["parse_math"])
    axes.set_ylim(len(columns) - 0.4, -0.6)


def _pens(panels: list[Panel]) -> dict[str, Pen]:
    """For the methods, and then for the arms of bandits."""
    lined = (panel.part for panel in panels if panel.part.kind not in (*_ROWS, "arms"))
    pens = canvas.pens(column for part in lined for column in part.columns)
    taken = {pen["color"] for pen in pens.values()} | set(_ARM_COLOURS.values())
    spare = [colour for colour in canvas.VARIANT_COLOURS if colour not in taken] or canvas.VARIANT_COLOURS
    arms = dict.fromkeys(curve.label for panel in panels for curve in panel.curves if curve.label not in pens)
    dashes = ":" if pens else "-"
    for place, arm in enumerate(arms):
        pens[arm] = {"color": _ARM_COLOURS.get(arm, spare[place % len(spare)]), "linestyle": dashes}
    return pens


def _panels_across(count: int, splits: int) -> int:
    if splits > 2:
        return min(count, splits)
    if splits == 1 and count in (3, 5, 6, 9):
        return 3
    return 2 if count == 4 else min(count, 4)


def build_figure(cells: Cells) -> Figure:
    panels = panels_of(cells)
    pens, across = _pens(panels), _panels_across(len(panels), len(panels[0].part.splits))
    row_labels = [
        plain(column.label) for panel in panels if panel.part.kind in _ROWS for column in panel.part.columns
    ]
    left = max(0.62, 0.25 + 0.058 * max(map(len, row_labels), default=0))
    legend = [Line2D([], [], label=label, **pen) for label, pen in pens.items()]
    sheet = canvas.Canvas(len(panels), across, legend, left)
    for place, (axes, panel) in enumerate(zip(sheet.axes, panels, strict=True)):
        begins_row = place % across == 0
        if panel.rows:
            _draw_rows(axes, panel, begins_row)
        elif panel.curves and panel.ticks:
            _draw_ablation(axes, panel, pens)
        elif panel.curves:
            _draw_curves(axes, panel, pens)
        else:
            axes.set(xticks=[], yticks=[])
            axes.text(
                0.5, 0.5, "missing", ha="center", va="center", color="#777777", transform=axes.transAxes
            )
        canvas.title(axes, panel.title)
        axes.set_xlabel(panel.x_label, size=7.5, labelpad=2)
        if begins_row or panel.y_label != panels[place - 1].y_label:
            axes.set_ylabel(panel.y_label, size=7.5, labelpad=2)
    sheet.stamp(cells.caveats.warning)
    return sheet.figure
