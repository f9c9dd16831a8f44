"""Reads the small YAML file that declares a table or a figure."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import shipped
from harness.benchmarks import GAMES, SPLITS
from harness.benchmarks.base import Benchmark
from harness.errors import InputError, choose
from harness.learn.entries import Entry
from harness.report.dataset import Configuration, Query
from harness.report.labels import method_label, variant_label
from harness.report.rows import TRAINING
from harness.settings.values import spell
from harness.sweep import document
from harness.sweep.catalog import Catalog
from harness.sweep.document import Node
from harness.sweep.grid import read_overrides

TABLES = ("scores", "summary", "aggregates")
FIGURES = ("curves", "mean_curves", "epoch_curves", "arms", "bars", "intervals", "profiles")
PICTURES = ("splits", "augmentations", "schedules", "losses", "projection", "groups")
NORMALISED_KINDS = ("aggregates", "intervals", "profiles")  # which pool the runs of several games
CITED = "published:"
_PART_KEYS = (
    "label",
    "games",
    "mode",
    "augmentation",
    "splits",
    "methods",
    "where",
    "kind",
    "baseline",
    "normalise",
)
_KEYS = (*_PART_KEYS, "title", "note", "parts", "published")
_SPLITS = (*SPLITS, TRAINING)


@dataclass(frozen=True)
class Column:
    """A method, perhaps with other settings: one column of a table or one line of a figure."""

    label: str
    method: str
    where: dict[str, Any] = field(default_factory=dict)  # None stands for the default
    configs: dict[str, Configuration] | None = None  # by game, where they are known and need not be looked up
    entry: Entry | None = None  # its method's, unless that is cited or a plug-in that is not loaded

    @property
    def is_rival(self) -> bool:
        return self.entry is None or self.entry.is_rival

    @property
    def is_cited(self) -> bool:
        return self.method.startswith(CITED)


@dataclass(frozen=True)
class Part:
    """A block of rows or of panels."""

    kind: str = "scores"
    label: str = ""
    games: tuple[str, ...] = ()
    mode: str = "easybg"
    augmentation: str | None = None
    splits: tuple[str, ...] = ("train",)
    columns: tuple[Column, ...] = ()
    where: dict[str, Any] = field(default_factory=dict)
    baseline: Column | None = None
    normalise: str | None = None
    # In an ablation: the setting, its value here (None for methods that do not vary it), and its defaults.
    axis: tuple[str, str | None, tuple[str, ...]] = ("", None, ())

    @property
    def benchmark(self) -> Benchmark:
        return GAMES[self.games[0]]

    def query(self, game: str, column: Column) -> Query:
        where = self.where | column.where
        mode, names = where.pop("mode", self.mode), where.pop("augmentation", None)
        return Query(game, mode, column.method, self.augmentation if names is None else spell(names), where)


@dataclass(frozen=True)
class Declaration:
    name: str
    kind: str
    title: str
    parts: tuple[Part, ...]
    note: str = ""
    published: int | None = None  # the number of the paper's table
    is_shipped: bool = False

    @property
    def is_table(self) -> bool:
        return self.kind in (*TABLES, "ablation")

    @property
    def number(self) -> int | None:
        return int(match[1]) if (match := re.fullmatch(r"(?:table|figure)_(\d+)", self.name)) else None

    def blocks(self) -> Iterator[tuple[Part, str]]:
        return ((part, split) for part in self.parts for split in part.splits)


def _where(words: list[str], catalog: Catalog) -> dict[str, Any]:
    axes = read_overrides(words, catalog)
    if several := [key for key, values in axes.items() if len(values) > 1]:
        raise InputError(f"{several[0]} must have a single value here")
    return {key: values[0].value for key, values in axes.items()}


def _words(node: Node) -> list[str]:
    try:
        return shlex.split(node.text())
    except ValueError as error:
        raise error if isinstance(error, InputError) else node.error(error) from None


def _column(node: Node, label: str, catalog: Catalog) -> Column:
    method, *words = _words(node) or [""]
    with node.blame():
        method = method if method.startswith(CITED) else catalog.parse("method", method)
        return Column(label, method, _where(words, catalog))


def read_part(fields: dict[str, Node], base: Part, catalog: Catalog) -> Part:
    def each(key: str, parse: Any) -> tuple[Any, ...]:
        values = []
        for item in fields[key].items() or [fields[key]]:
            text = item.text()
            with item.blame():
                values.append(parse(text))
        return tuple(values)

    parsers = {
        "label": str,
        "kind": lambda text: choose(text, (*TABLES, *FIGURES, *PICTURES), "kind"),
        "mode": lambda text: catalog.parse("mode", text),
        "normalise": lambda text: choose(text, ("ppo", "benchmark", "none"), "scale"),
        "games": lambda text: catalog.parse("game", text),
        "splits": lambda text: choose(text, _SPLITS, "split"),
        "augmentation": lambda text: spell(catalog.parse("augmentation", text)),
    }
    changes: dict[str, Any] = {key: each(key, parse) for key, parse in parsers.items() if key in fields}
    for key in changes.keys() - {"games", "splits"}:
        fields[key].text()
        changes[key] = changes[key][0]
    if node := fields.get("where"):
        words = _words(node)
        with node.blame():
            changes["where"] = _where(words, catalog)
    if node := fields.get("baseline"):
        changes["baseline"] = _column(node, "", catalog)
    if node := fields.get("methods"):
        labelled = (
            node.value.items() if isinstance(node.value, dict) else (("", item) for item in node.items())
        )
        changes["columns"] = tuple(_column(item, label, catalog) for label, item in labelled)
    return replace(base, **changes)


def complete(part: Part, node: Node, catalog: Catalog) -> Part:
    """Check a part, and give its unlabelled columns their methods' names."""
    if part.kind in PICTURES:
        return part
    if not (part.games and part.columns):
        raise node.error("name the games and the methods")
    if len({GAMES[game] for game in part.games}) > 1:
        raise node.error("the games of one part must belong to one benchmark")
    columns = []
    for column in part.columns:
        name = method_label(column.method.removeprefix(CITED), part.benchmark, catalog)
        changes = {key: spell(value) for key, value in column.where.items()}
        label = column.label or variant_label(name, column.method, changes)
        entry = catalog.methods[part.benchmark.name].get(column.method.removeprefix(CITED))
        columns.append(
            replace(column, entry=entry, label=f"{label} (published)" if column.is_cited else label)
        )
    if len({column.label for column in columns}) < len(columns):
        raise node.error(
            "two methods have the same label; give each its own, as in 'Faster: inda da.lr=5e-4'"
        )
    return replace(part, columns=tuple(columns))


def load_declaration(path: Path, catalog: Catalog, base: Part | None = None) -> Declaration:
    """`base` holds the sweep's own baseline and scale, which the papers' tables do not follow."""
    root = document.read(path)
    fields = root.fields(_KEYS)
    base = read_part(fields, base if base and not shipped.is_ours(path) else Part(), catalog)
    nodes = fields["parts"].items() if "parts" in fields else []
    parts = [complete(read_part(node.fields(_PART_KEYS), base, catalog), node, catalog) for node in nodes]
    text = {key: fields[key].text() for key in ("title", "note", "published") if key in fields}
    if not text.get("published", "1").isdecimal():
        raise fields["published"].error("expected the number of one of the paper's tables")
    name = re.sub(r"[^A-Za-z0-9_-]", "_", path.stem)  # LaTeX has to be able to \input it
    published = int(text["published"]) if "published" in text else None
    parts = parts or [complete(base, root, catalog)]
    return Declaration(
        name,
        base.kind,
        text.get("title", path.stem),
        tuple(parts),
        text.get("note", ""),
        published,
        shipped.is_ours(path),
    )
