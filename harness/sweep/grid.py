"""Grids of settings: reading their axes, overriding them and expanding them."""

import itertools
import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness.benchmarks import GAMES
from harness.errors import InputError, fold
from harness.settings.fields import Role
from harness.settings.values import GROUPED
from harness.sweep import document
from harness.sweep.catalog import Catalog
from harness.sweep.document import Node

MAX_RUNS = 100_000
# Overriding one of these picks the parts of a sweep that have the value, if any do.
NARROWING = ("game", "method", "augmentation")


class Value(NamedTuple):
    value: Any
    where: str


@dataclass(frozen=True)
class Span(Sequence[Value]):
    """Seeds written as `0..4`. They are not listed until the sweep is known to be within its limit."""

    numbers: range
    where: str

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return Value(self.numbers[index], self.where)


Axes = dict[str, Sequence[Value]]
Combination = dict[str, Value]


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
            and outer not in catalog.settings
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


def _is_one_number(key: str, node: Node, catalog: Catalog) -> bool:
    """Whether commas or spaces group a number's thousands. Raises if they may also make a list."""
    text = str(node.value)
    if catalog.settings[key].takes_fractions and re.fullmatch(r"\d+,\d+", text):
        raise node.error(
            f"{key}: {text} could be one number or two; write {text.replace(',', '.')} or [{text}]"
        )
    if not GROUPED.fullmatch(text) or isinstance(catalog.settings[key].default, str):
        return False
    if bool(re.search("[, ]0", text)) == (key == "seed"):  # no item of a list begins with a zero
        groups = re.split("[, ]", text)
        raise node.error(
            f"{key}: {text} could be one number or a list; write {''.join(groups)} or [{','.join(groups)}]"
        )
    return key != "seed"


def read_axis(key: str, node: Node, catalog: Catalog) -> Sequence[Value]:
    items = node.value if isinstance(node.value, list) else [node]
    if not _is_one_number(key, node, catalog) and key == "seed" and isinstance(node.value, str):
        items = [Node(seed, node.where) for seed in re.split("[, ]+", node.value)]
    if len(items) > 1 and (padded := [item for item in items[1:] if re.fullmatch(r"0\d\d", str(item.value))]):
        raise node.error(
            f"{key}: in a list, {padded[0].value} is a value of its own; write numbers without commas"
        )
    if Role.LIST in catalog.settings[key].roles and not any(isinstance(item.value, list) for item in items):
        items = [node]
    if key == "seed" and (span := re.fullmatch(r"(\d{1,9}) *\.\. *(\d{1,9})", str(node.value))):
        if seeds := Span(range(int(span[1]), int(span[2]) + 1), node.where):
            return seeds
        items = []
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


def read_overrides(overrides: Iterable[str], catalog: Catalog, commas: bool = False) -> Axes:
    """Read `key=value` arguments. With `commas`, `a,b` is a list, as on the command line."""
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
        if commas and not _is_one_number(key, node, catalog):
            node = document.parse_argument(value, node.where)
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

    def expand(self, catalog: Catalog) -> Iterator[Combination]:
        rules = [{key: _members(values) for key, values in rule.items()} for rule in self.exclusions]
        for axes in self._by_game():
            for values in itertools.product(*axes.values()):
                combination = dict(zip(axes, values, strict=True))
                if not any(
                    all(_value(combination, key, catalog) in rule[key] for key in rule) for rule in rules
                ):
                    yield combination


def _members(values: Sequence[Value]) -> Container[Any]:
    return values.numbers if isinstance(values, Span) else {given.value for given in values}


def _value(combination: Combination, key: str, catalog: Catalog) -> Any:
    if key in combination:
        return combination[key].value
    benchmark = GAMES[combination["game"].value]
    method = (
        combination["method"].value if "method" in combination else catalog.default(benchmark, "", "method")
    )
    return catalog.default(benchmark, method, key, combination["game"].value)


def override(grids: list[Grid], axes: Axes) -> list[Grid]:
    """Give every grid these axes in place of its own."""
    known = {key: {v.value for grid in grids for v in grid.axes.get(key, ())} for key in NARROWING}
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
