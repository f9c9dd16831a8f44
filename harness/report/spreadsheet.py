"""Reads a CSV of results, also after a spreadsheet has had it."""

import csv
import io
import math
import re
import shlex
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from harness.benchmarks import GAMES, SPLITS
from harness.benchmarks.base import NO_MODE
from harness.errors import InputError, choose, fold
from harness.report.rows import LABELS, RESULT_COLUMNS, Row
from harness.settings.fields import Role
from harness.settings.values import in_steps, parse_count
from harness.sweep.catalog import Catalog
from harness.sweep.grid import read_overrides

REQUIRED = (*LABELS, "score")
MAX_BYTES, MAX_ROWS = 100 * 2**20, 400_000  # the largest sweep has 100,000 runs with four splits
_GROUPED = r"\D?[1-9]\d{0,2}(\.\d{3})+"
_HEADER_LINES = 30
_ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_COLUMNS = {fold(name): name for name in RESULT_COLUMNS}


def _records(path: Path, catalog: Catalog) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which may have a title above it and commas, semicolons or tabs in it."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
    text = unicodedata.normalize("NFKC", path.read_text("utf-8-sig", "replace"))  # no-break spaces, mostly
    if text.count("\n") > 2 * MAX_ROWS:  # some may be empty
        raise InputError(f"{path}: more rows than the limit of {MAX_ROWS:,}")
    lines, known = io.StringIO(text).readlines(), {fold(key): key for key in catalog.settings} | _COLUMNS
    candidates = [
        (
            number,
            delimiter,
            [known.get(fold(name.strip().strip('"'))) for name in line.split(delimiter, 1000)],
        )
        for number, line in enumerate(lines[:_HEADER_LINES])
        for delimiter in ",;\t|"
    ]
    start, delimiter, header = max(candidates, key=lambda c: len({*c[2]} & {*REQUIRED}), default=(0, ",", []))
    if missing := [name for name in REQUIRED if name not in header]:
        raise InputError(
            f"{path}: no column named {', '.join(missing)}; expected a CSV file in UTF-8 with a header"
        )
    if twice := [name for name in header if name and header.count(name) > 1]:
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
                yield line, record | {"delimiter": delimiter}
    except csv.Error as error:
        raise InputError(f"{path}:{start + 1 + reader.line_num}: {error}") from None


def _decimal_mark(scores: Collection[str], delimiter: str) -> str | None:
    """What the column's clear cases use. `1,234` is not clear, and `1.234` is only in a file with commas."""
    if any(re.search(r",(\d{1,2}|\d{4,})(?!\d)(?![.,])|^\D?0,|\..*,", score) for score in scores):
        return ","
    if delimiter != "," and all(re.fullmatch(_GROUPED, score) for score in scores if "." in score):
        return None
    return "." if any("." in score for score in scores) or not any("," in score for score in scores) else None


def _score(text: str, mark: str | None) -> float | None:
    if text.lower() in _ABSENT:
        return None
    if mark is None and "," in text:
        raise ValueError(f"the score '{text}' may have a decimal or a thousands comma; write it with a point")
    if mark is None and "." in text:
        raise ValueError(
            f"the score '{text}' may have a decimal or a thousands point; write it as "
            f"{text.replace('.', '')} or {text}0"
        )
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


@lru_cache(maxsize=4096)
def _settings(
    text: str, steps: int | None, game: str, method: str, catalog: Catalog
) -> tuple[str, int | None]:
    """A run's changed settings as `results` spells them, so that 1e-4 equals 0.0001; and its steps."""
    values: dict[str, Any] = {}
    for item in shlex.split(text):
        name, _, value = item.partition("=")
        if (key := _known(name, catalog.settings)) not in catalog.settings:  # a plug-in's
            values[key] = (
                str(float(value)) if re.fullmatch(r"-?\d*\.?\d+e[+-]?\d{1,2}|-?\d*\.\d+", value) else value
            )
        elif catalog.settings[key].roles & {
            Role.METHOD,
            Role.AUGMENTATIONS,
            Role.ENCODER,
        }:  # which may name a plug-in
            values[key] = "+".join(
                _known(part, [*catalog.method_names, *catalog.augmentations]) for part in value.split("+")
            )
        else:
            values[key] = read_overrides([item], catalog)[key][0].value
    usual = catalog.default(benchmark := GAMES[game], method, "steps")
    if steps and values.keys().isdisjoint({"steps", "exda.teacher_steps", "ppo.num_envs", "ppo.rollout"}):
        # The column holds the steps really taken: rounded up to rollouts, and for ExDA its teacher's.
        entry = catalog.methods[benchmark.name].get(method)
        taken = (
            in_steps(catalog.default(benchmark, method, "exda.teacher_steps"), usual)
            if entry and entry.target._distils
            else usual
        )
        if not any(0 <= steps - expected < 0.001 * usual for expected in (usual, taken)):
            values["steps"] = steps
    budget, spelt = values.get("steps", usual), []
    for key, value in sorted(values.items()):
        setting = catalog.settings.get(key)
        text = setting.spell(value, budget) if setting else value
        trainers = {method, values.get("start.method", "ppo")} if "start.steps" in values else {method}
        defaults = (catalog.default_in_run(game, one, key, values.get("exda.teacher")) for one in trainers)
        if not setting or any(setting.spell(default, budget) != text for default in defaults):
            spelt.append(f"{key}={text}")
    return shlex.join(spelt), steps or values.get("steps")


def _row(record: dict[str, str], mark: str | None, catalog: Catalog) -> Row:
    for name in ("game", "method", "seed", "split"):
        if not record.get(name):
            raise ValueError(f"the {name} is empty")
    game, augmentation = choose(record["game"], GAMES, "game"), record.get("augmentation", "")
    names = () if augmentation.lower() in _ABSENT else augmentation.split("+")
    method, steps = _known(record["method"], catalog.method_names), record.get("steps", "")
    steps = steps.replace(".", "").replace(",", ".") if mark == "," else steps
    if "settings" in record:
        given = record["settings"]
    else:  # columns of their own, which `results` writes besides
        own = {key: text for key, text in record.items() if "." in key and text.lower() not in _ABSENT}
        given = shlex.join(
            f"{key}={text.replace(',', '.') if catalog.settings[key].takes_fractions else text}"
            for key, text in own.items()
        )
    settings, budget = _settings(given, parse_count(steps) if steps else None, game, method, catalog)
    return {
        "game": game,
        "mode": catalog.parse("mode", record.get("mode", "")) if GAMES[game].has_modes else NO_MODE,
        "method": method,
        "augmentation": "+".join(_known(name.strip(), catalog.augmentations) for name in names) or "none",
        "seed": parse_count(re.sub(r"[.,]0{1,2}$", "", record["seed"])),
        "split": choose(record["split"], SPLITS, "split"),
        "score": _score(record.get("score", ""), mark),
        "steps": budget,
        "settings": settings,
        "run": record.get("run", ""),
    }


def read_results(path: Path, catalog: Catalog) -> list[Row]:
    records = list(islice(_records(path, catalog), MAX_ROWS + 1))
    if len(records) > MAX_ROWS:
        raise InputError(f"{path}: more rows than the limit of {MAX_ROWS:,}")
    if not records:
        raise InputError(f"{path}: there are no rows below the header")
    mark = _decimal_mark([record.get("score", "") for _, record in records], records[0][1]["delimiter"])
    rows: dict[tuple[object, ...], tuple[int, Row]] = {}
    for line, record in records:
        try:
            row = _row(record, mark, catalog)
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
        earlier, twin = rows.setdefault(
            key := tuple(row[name] for name in (*LABELS, "settings", "steps")), (line, row)
        )
        if twin["score"] is None:  # the file joins an early export and a later one
            rows[key] = line, row
        elif row["score"] not in (None, twin["score"]):
            raise InputError(
                f"{path}:{line}: the same run and split as line {earlier}, with another score; "
                "tell the two apart in a column named settings"
            )
    return [row for _, row in rows.values()]
