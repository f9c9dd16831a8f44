"""Reads a CSV of results, also after a spreadsheet has had it."""

import csv
import io
import math
import re
import shlex
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from harness import games
from harness.errors import InputError, choose, fold
from harness.report.rows import LABELS, RESULT_COLUMNS, Row
from harness.sweep.catalog import Catalog
from harness.sweep.values import parse_count

REQUIRED = (*LABELS, "score")
MAX_BYTES = 200 * 2**20
_HEADER_LINES = 30
_ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_COLUMNS = {fold(name): name for name in RESULT_COLUMNS}


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which may have a title above it and commas, semicolons or tabs in it."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
    text = unicodedata.normalize("NFKC", path.read_text("utf-8-sig", "replace"))  # no-break spaces, mostly
    lines = io.StringIO(text).readlines()
    candidates = [
        (number, delimiter, [_COLUMNS.get(fold(name.strip().strip('"'))) for name in line.split(delimiter)])
        for number, line in enumerate(lines[:_HEADER_LINES])
        for delimiter in ",;\t|"
    ]
    start, delimiter, header = max(candidates, key=lambda c: len({*c[2]} & {*REQUIRED}), default=(0, ",", []))
    if missing := [name for name in REQUIRED if name not in header]:
        raise InputError(
            f"{path}: no column named {', '.join(missing)}; expected a CSV file in UTF-8 with a header"
        )
    if twice := [name for name in RESULT_COLUMNS if header.count(name) > 1]:
        raise InputError(f"{path}:{start + 1}: the column {twice[0]} appears twice")
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}:{line}: more cells than the header has; is a decimal comma unquoted?"
                )
            record = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            if (
                any(record.values())
                and not cells[0].startswith("#")
                and fold(record.get("game", "")) != "game"
            ):
                yield line, record
    except csv.Error as error:
        raise InputError(f"{path}:{start + 1 + reader.line_num}: {error}") from None


def _decimal_mark(scores: Collection[str]) -> str | None:
    """What the column's clear cases use. `1,234` is not clear, and `1.234` is read as we write it."""
    if any(re.search(r",(\d{1,2}|\d{4,})(?!\d)(?![.,])|^\D?0,|\..*,", score) for score in scores):
        return ","
    return "." if any("." in score for score in scores) or not any("," in score for score in scores) else None


def _score(text: str, mark: str | None) -> float | None:
    if text.lower() in _ABSENT:
        return None
    if mark is None and "," in text:
        raise ValueError(f"the score '{text}' may have a decimal or a thousands comma; write it with a point")
    group = "." if mark == "," else ","
    plain = re.sub(r"\s", "", text).replace("−", "-").lstrip("'")
    if re.match(rf"[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+({re.escape(mark or '.')}|$)", plain):
        plain = plain.replace(group, "")
    try:
        value = math.nan if group in plain or "_" in plain else float(plain.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(
            f"the score '{text}' is not a number with the decimal mark '{mark or '.'}' of the others"
        )
    return value


def _known(text: str, names: Collection[str]) -> str:
    """Our spelling of a name. One that we do not know belongs to a plug-in."""
    return next((name for name in names if fold(name) == fold(text)), text)


def _row(record: dict[str, str], mark: str | None, catalog: Catalog) -> Row:
    for name in ("game", "method", "seed", "split"):
        if not record.get(name):
            raise ValueError(f"the {name} is empty")
    game, augmentation = choose(record["game"], games.BENCHMARK, "game"), record.get("augmentation", "")
    names = () if augmentation.lower() in _ABSENT else augmentation.split("+")
    for item in shlex.split(settings := record.get("settings", "")):
        if item.startswith("steps=") and not parse_count(item.removeprefix("steps=")):
            raise ValueError("steps must be above 0")
    steps = record.get("steps", "")
    steps = steps.replace(".", "").replace(",", ".") if mark == "," else steps
    return {
        "game": game,
        "mode": games.parse_mode(record.get("mode", "")) if game in games.PROCGEN else "default",
        "method": _known(record["method"], catalog.method_names),
        "augmentation": "+".join(_known(name.strip(), catalog.augmentations) for name in names) or "none",
        "seed": parse_count(re.sub(r"[.,]0{1,2}$", "", record["seed"])),
        "split": choose(record["split"], (*games.SPLITS, "distance"), "split"),
        "score": _score(record.get("score", ""), mark),
        "steps": parse_count(steps) if steps else None,
        "settings": settings,
        "run": record.get("run", ""),
    }


def read_results(path: Path, catalog: Catalog) -> list[Row]:
    records = list(_records(path))
    mark = _decimal_mark([record.get("score", "") for _, record in records])
    rows: dict[tuple[object, ...], tuple[int, Row]] = {}
    for line, record in records:
        try:
            row = _row(record, mark, catalog)
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
        earlier, twin = rows.setdefault(
            tuple(row[key] for key in (*LABELS, "settings", "steps")), (line, row)
        )
        if twin["score"] != row["score"]:
            raise InputError(
                f"{path}:{line}: the same run and split as line {earlier}, with another score; "
                "tell the two apart in a column named settings"
            )
    if not rows:
        raise InputError(f"{path}: there are no rows below the header")
    return [row for _, row in rows.values()]
