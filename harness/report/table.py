"""A table, before it is written in any format."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Cell:
    text: str = "–"
    spread: str = ""  # "± 0.12", or an interval
    remark: str = ""  # such as "n=3" or "5/7 games"
    value: float | None = None
    std: float | None = None
    seeds: int | None = None
    details: Sequence[str] = ()
    games: frozenset[str] = frozenset()  # behind an average
    best: bool = False


@dataclass
class Line:
    labels: list[str]
    cells: list[Cell]
    rule: bool = False  # above it


@dataclass
class Table:
    name: str
    title: str
    label_heads: list[str]
    heads: list[str]
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    number: int | None = None
    prose: bool = False  # whether the first label is a sentence, to be wrapped

    def shown_labels(self) -> list[list[str]]:
        """Each line's labels, without the leading ones that repeat the line above."""
        shown, above = [], [""] * len(self.label_heads)
        for line in self.lines:
            same = 0
            while same < len(above) - 1 and line.labels[same] == above[same]:
                same += 1
            shown.append([""] * same + line.labels[same:])
            above = line.labels
        return shown


def number(value: float, digits: int = 2) -> str:
    text = f"{value:.{digits}f}"
    return text.lstrip("-") if float(text) == 0 else text.replace("-", "−")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def mark_best(cells: Sequence[Cell], lowest: bool = False) -> None:
    """Cells that look the same are tied."""
    present = [cell for cell in cells if cell.value is not None]
    if len(present) > 1:
        best = (min if lowest else max)(present, key=lambda cell: cell.value or 0)
        for cell in present:
            cell.best = cell.text == best.text
