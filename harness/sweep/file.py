"""Reads a sweep file, with all that it includes."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from harness import shipped
from harness.errors import InputError
from harness.learn.plugins.loading import load_plugin
from harness.sweep import document, grid
from harness.sweep.catalog import Catalog
from harness.sweep.document import Node
from harness.sweep.grid import MAX_RUNS, Axes, Combination, Grid

KEYS = (
    "name",
    "description",
    "include",
    "plugins",
    "grid",
    "set",
    "per_game",
    "exclude",
    "report",
    "baseline",
    "normalise",
)
MAX_INCLUDES, MAX_INCLUDED_BYTES, MAX_EXCLUSIONS = 500, 2**20, 200


@dataclass
class Contents:
    """What one file, with its includes, asks for."""

    grids: list[Grid] = field(default_factory=list)
    settings: Axes = field(default_factory=dict)
    per_game: dict[str, Axes] = field(default_factory=dict)
    exclusions: tuple[Axes, ...] = ()


class Reference(NamedTuple):
    """One file names another."""

    source: Path
    text: str
    target: Path


@dataclass(frozen=True)
class Sweep:
    name: str
    path: Path
    grids: list[Grid]
    catalog: Catalog
    reports: list[Path]  # declarations of tables and figures
    comparison: dict[str, Node]  # its `baseline` and `normalise`, which reports and studies read
    references: list[Reference]  # to its includes, plug-ins and declarations
    overrides: tuple[str, ...] = ()  # as they were typed

    def combinations(self) -> Iterator[Combination]:
        for size in accumulate(one.size() for one in self.grids):
            if size > MAX_RUNS:
                raise InputError(
                    f"{self.path}: at least {size:,} combinations, above the limit of {MAX_RUNS:,} runs"
                )
        for one in self.grids:
            yield from one.expand(self.catalog)

    def with_overrides(self, overrides: Iterable[str]) -> "Sweep":
        axes = grid.read_overrides(overrides := tuple(overrides), self.catalog, commas=True)
        return replace(self, grids=grid.override(self.grids, axes), overrides=self.overrides + overrides)


class _Loader:
    def __init__(self) -> None:
        self.catalog = Catalog()
        self.reports: list[Path] = []
        self.references: list[Reference] = []
        self.includes = self.included_bytes = 0

    def locate(self, node: Node, folder: str, path: Path) -> Path:
        name = node.text()
        with node.blame():
            found = shipped.locate(name, folder, path.parent, other_than=path)
        self.references.append(Reference(path, name, found))
        return found

    def include(self, node: Node, chain: tuple[Path, ...]) -> Contents:
        path = self.locate(node, "sweeps", chain[-1])
        if path in chain:
            raise node.error(f"include cycle: {' -> '.join(link.name for link in (*chain, path))}")
        self.includes += 1
        if self.includes > MAX_INCLUDES or len(chain) > document.MAX_DEPTH:
            raise node.error(f"more than {MAX_INCLUDES} includes, or more than {document.MAX_DEPTH} deep")
        self.included_bytes += path.stat().st_size
        if self.included_bytes > MAX_INCLUDED_BYTES:
            raise node.error(f"the included files exceed the limit of {MAX_INCLUDED_BYTES >> 20} MB in all")
        return self.load(document.read(path).fields(KEYS), (*chain, path))

    def load(self, fields: dict[str, Node], chain: tuple[Path, ...]) -> Contents:
        path, catalog = chain[-1], self.catalog
        get = {key: fields.get(key, Node(None, str(path))) for key in KEYS}
        for node in get["plugins"].items():
            file = path.parent / Path(node.text()).expanduser()
            with node.blame():
                catalog.add(load_plugin(file))
            self.references.append(Reference(path, node.text(), Path(os.path.normpath(file))))

        # A file with a grid brings its runs. One without brings its settings, as if written here.
        own, included = Contents(), []
        for node in get["include"].items():
            contents = self.include(node, chain)
            included += contents.grids
            if not contents.grids:
                own.settings |= contents.settings
                own.per_game = _merge(own.per_game, contents.per_game)
                own.exclusions += contents.exclusions
        catalog.folder = path.parent
        own.settings |= grid.read_axes(get["set"], catalog)
        own.per_game = _merge(own.per_game, self.per_game(get["per_game"]))
        own.exclusions += tuple(filter(None, (grid.read_axes(n, catalog) for n in get["exclude"].items())))
        if len(own.exclusions) > MAX_EXCLUSIONS:
            raise get["exclude"].error(f"more exclusions than the limit of {MAX_EXCLUSIONS}")
        self.reports += [self.locate(node, "paper_tables", path) for node in get["report"].items()]

        written = [Grid(n.where, own.settings | grid.read_axes(n, catalog)) for n in get["grid"].items()]
        own.grids = [
            replace(
                one, per_game=_merge(one.per_game, own.per_game), exclusions=one.exclusions + own.exclusions
            )
            for one in grid.override(included, own.settings) + written
        ]
        return own

    def per_game(self, node: Node) -> dict[str, Axes]:
        found: dict[str, Axes] = {}
        for name, child in node.entries().items():
            with child.blame():
                game = self.catalog.parse("game", name)
            if game in found:
                raise child.error(f"'{game}' is given twice")
            found[game] = grid.read_axes(child, self.catalog)
        return found


def _merge(first: dict[str, Axes], second: dict[str, Axes]) -> dict[str, Axes]:
    return {game: first.get(game, {}) | second.get(game, {}) for game in first | second}


def build_sweep(path: Path, fields: dict[str, Node], overrides: Iterable[str]) -> Sweep:
    loader = _Loader()
    contents = loader.load(fields, (path,))
    loader.catalog.folder = Path()  # for the overrides
    grids = contents.grids or [Grid(str(path), contents.settings, contents.per_game, contents.exclusions)]
    name = fields["name"].text() if "name" in fields and fields["name"].value else path.stem
    comparison: dict[str, Node] = {key: fields[key] for key in ("baseline", "normalise") if key in fields}
    sweep = Sweep(
        name, path, grids, loader.catalog, list(dict.fromkeys(loader.reports)), comparison, loader.references
    )
    return sweep.with_overrides(overrides)


def load_sweep(source: str | Path, overrides: Iterable[str] = ()) -> Sweep:
    """Read the sweep at a path or with a shipped name. `overrides` are `key=value` strings."""
    path = shipped.locate(source, "sweeps")
    root = document.read(path)
    if "search" in root.entries():
        raise InputError(f"{path} is a study; run it with: harness tune {source}")
    return build_sweep(path, root.fields(KEYS), overrides)
