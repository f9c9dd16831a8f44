"""The published numbers, as shipped in `paper_tables/published`."""

import csv
from dataclasses import dataclass
from functools import cache

from harness import shipped
from harness.benchmarks.base import NO_MODE

SEEDS = 5
FIRST_PER_GAME_TABLE = 8  # Tables 1 and 7 average the cells of the tables from here on


@dataclass(frozen=True)
class Printed:
    mean: float
    std: float | None
    source: str
    seeds: int = 0  # where the file states them


def _rows(name: str) -> list[dict[str, str]]:
    with (shipped.ROOT / "paper_tables" / "published" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _printed(row: dict[str, str], source: str) -> Printed:
    return Printed(
        float(row["mean"]), float(row["std"]) if row["std"] else None, source, int(row.get("seeds") or 0)
    )


@cache
def cells() -> dict[tuple[str, ...], dict[int, Printed]]:
    """By mode, augmentation, split, game and method, and then by table."""
    found: dict[tuple[str, ...], dict[int, Printed]] = {}
    for row in _rows("scores"):
        key = tuple(row[name] for name in ("mode", "augmentation", "split", "game", "method"))
        found.setdefault(key, {})[int(row["table"])] = _printed(row, f"Table {row['table']}")
    return found


def cell(table: int, *key: str) -> Printed | None:
    by_table = cells().get(key, {})
    if table in (1, 7):
        return next((found for number, found in by_table.items() if number >= FIRST_PER_GAME_TABLE), None)
    return by_table.get(table)


@cache
def _misprints() -> list[dict[str, str]]:
    return _rows("misprints")


def misprint(table: int, game: str, method: str) -> str | None:
    """`mean` or `std`, if that part of a cell is known to be wrong. An empty field in the file fits all."""
    fitting = (
        row
        for row in _misprints()
        if int(row["table"]) == table and row["game"] in (game, "") and row["method"] in (method, "")
    )
    return min((row["wrong"] for row in fitting), default=None)


@cache
def averages() -> dict[tuple[int, str, str, str], float]:
    """The PPO-normalised averages as printed, by table, augmentation, split and method."""
    return {
        (int(r["table"]), r["augmentation"], r["split"], r["method"]): float(r["value"])
        for r in _rows("averages")
    }


@cache
def _cited() -> dict[tuple[str, ...], Printed]:
    rows = [{"mode": NO_MODE, "split": "train"} | row for name in ("drq", "field") for row in _rows(name)]
    keys = ("task", "mode", "split", "method", "steps")
    return {tuple(row[key] for key in keys): _printed(row, row["source"]) for row in rows}


def cited(game: str, mode: str, split: str, method: str, steps: int | None = None) -> Printed | None:
    """A score from another work than Ko and Ok's. Those of `random` and `human` have no steps."""
    return _cited().get((game, mode, split, method, str(steps or "")))
