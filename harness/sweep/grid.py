"""Grids of settings: reading their axes, overriding them and expanding them."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness import games
from harness.errors import InputError, fold
from harness.sweep import document
from harness.sweep.catalog import BENCHMARK_DEFAULTS, Catalog
from harness.sweep.document import Node
from harness.sweep.settings import LIST_KEYS

MAX_RUNS = 100_000
# Overriding one of these picks the parts of a sweep that have the value, if any do.
_NARROWING = ("game", "method", "augmentation")


class Value(NamedTuple):
    value: Any
    where: str


Axes = dict[str, list[Value]]
Config = dict[str, Value]


def flatten(node: Node, catalog: Catalog) -> dict[str, Node]:
    """Settings by their dotted names, however the file nests them."""
    sections = {fold(name) for name in catalog.sections}
    found: dict[str, Node] = {}
    for outer, child in node.entries().items():
        if fold(outer) in sections:
            with_names = {f"{outer}.{inner}": item for inner, item in child.entries().items()}
        elif (
            isinstance(child.value, dict)
            and child.value
            and "." not in outer
            and outer not in catalog.defaults
        ):
            with_names = {f"{outer}.{inner}": item for inner, item in child.value.items()}
        else:
            with_names = {outer: child}
        for text, item in with_names.items():
            with item.blame():
                key = catalog.key(text)
            if found.setdefault(key, item) is not item:
                raise item.error(f"'{key}' is given twice")
    return found


def read_axis(key: str, node: Node, catalog: Catalog) -> list[Value]:
    items = node.value if isinstance(node.value, list) else [node]
    if key in LIST_KEYS and not any(isinstance(item.value, list) for item in items):
        items = [node]
    if key == "seed" and (span := re.fullmatch(r"(\d{1,9}) *\.\. *(\d{1,9})", str(node.value))):
        seeds = range(int(span[1]), int(span[2]) + 1)
        items = [Node(str(seed), node.where) for seed in seeds[: MAX_RUNS + 1]]
    if not items:
        raise node.error(f"{key} has no values")
    values: dict[Any, Value] = {}
    for item in items:
        with item.blame():
            value = catalog.parse(key, item.plain())
        values.setdefault(value, Value(value, item.where))
    return list(values.values())


def read_axes(node: Node, catalog: Catalog) -> Axes:
    return {key: read_axis(key, child, catalog) for key, child in flatten(node, catalog).items()}


def read_overrides(overrides: Iterable[str], catalog: Catalog) -> Axes:
    """Read `key=value` arguments."""
    axes: Axes = {}
    for override in overrides:
        text, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"'{override}' is not of the form key=value; quote a list that holds spaces")
        node = document.parse(value, f"override {override}", numbered=False)
        with node.blame():
            key = catalog.key(text)
        if key in axes:
            raise node.error(f"'{key}' is given twice")
        axes[key] = read_axis(key, node, catalog)
    return axes


@dataclass(frozen=True)
class Grid:
    where: str
    axes: Axes
    per_game: dict[str, Axes] = field(default_factory=dict)
    exclusions: tuple[Axes, ...] = ()

    def _by_game(self) -> list[Axes]:
        if "game" not in self.axes:
            raise InputError(f"{self.where}: no game is named; add one, as in 'game: [heist]'")
        return [
            self.axes | self.per_game.get(game.value, {}) | {"game": [game]} for game in self.axes["game"]
        ]

    def size(self) -> int:
        return sum(math.prod(map(len, axes.values())) for axes in self._by_game())

    def expand(self, catalog: Catalog) -> Iterator[Config]:
        rules = [{key: {v.value for v in values} for key, values in rule.items()} for rule in self.exclusions]
        for axes in self._by_game():
            for values in itertools.product(*axes.values()):
                config = dict(zip(axes, values, strict=True))
                if not any(all(_value(config, key, catalog) in rule[key] for key in rule) for rule in rules):
                    yield config


def _value(config: Config, key: str, catalog: Catalog) -> Any:
    if key in config:
        return config[key].value
    benchmark = games.BENCHMARK[config["game"].value]
    method = config["method"].value if "method" in config else BENCHMARK_DEFAULTS[benchmark].get("method", "")
    return catalog.default(benchmark, method, key)


def override(grids: list[Grid], axes: Axes) -> list[Grid]:
    """Give every grid these axes in place of its own."""
    known = {key: {v.value for grid in grids for v in grid.axes.get(key, ())} for key in _NARROWING}
    result = []
    for grid in grids:
        changed = grid.axes | axes
        for key in axes.keys() & grid.axes.keys() & known.keys():
            own = {v.value for v in grid.axes[key]}
            changed[key] = [v for v in axes[key] if v.value in own or v.value not in known[key]]
        per_game = {
            game: {k: v for k, v in own.items() if k not in axes} for game, own in grid.per_game.items()
        }
        if all(changed.values()):
            result.append(replace(grid, axes=changed, per_game=per_game))
    return result
