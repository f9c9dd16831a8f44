"""The tidy rows of scores, grouped by configuration, and the rules that pick one for a cell or a baseline."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.benchmarks import GAMES, is_shortened
from harness.benchmarks.base import NO_MODE, Benchmark
from harness.report.rows import Row, result_rows
from harness.settings.fields import Role
from harness.settings.values import spell
from harness.stages.runs import Run
from harness.store import Store
from harness.sweep.catalog import Catalog


@dataclass(slots=True)
class Seed:
    name: str
    scores: dict[str, float | None] = field(default_factory=dict)  # None where a score is wanted and missing
    run: Run | None = None


@dataclass(eq=False)
class Configuration:
    """Runs that differ in their seed alone. They are the only ones that are ever averaged."""

    game: str
    mode: str
    method: str
    augmentation: str
    settings: dict[str, str]  # those that differ from the defaults
    steps: int | None  # None if a file of results does not state them
    seeds: dict[int, Seed] = field(default_factory=dict)

    @property
    def benchmark(self) -> Benchmark:
        return GAMES[self.game]

    @property
    def runs(self) -> list[Run]:
        """Empty if the scores came from a file."""
        return [seed.run for seed in self.seeds.values() if seed.run]

    @cached_property
    def splits(self) -> set[str]:
        return {split for seed in self.seeds.values() for split in seed.scores}

    @property
    def is_shortened(self) -> bool:
        return self.steps is not None and is_shortened(self.game, self.steps)


@dataclass(frozen=True)
class Query:
    game: str
    mode: str
    method: str
    augmentation: str | None  # None for the method's default
    where: dict[str, Any]


class Ambiguous(Exception):
    def __init__(self, configs: list[Configuration]) -> None:
        super().__init__()
        self.configs = configs


class Dataset:
    def __init__(self, rows: Iterable[Row], catalog: Catalog, store: Store | None = None) -> None:
        self.catalog, self.store = catalog, store
        self._configs: dict[tuple[object, ...], Configuration] = {}
        self._index: dict[tuple[str, str, str], list[Configuration]] = defaultdict(list)
        self.design_keys = {key for key, setting in catalog.settings.items() if Role.DESIGN in setting.roles}
        for row in rows:
            self._add(row)

    @classmethod
    def from_store(cls, runs: Iterable[Run], store: Store, catalog: Catalog) -> "Dataset":
        """The same rows as `harness results` prints, and each one's run, for curves."""
        return cls(
            (row | {"planned": run} for run in runs for row in result_rows(run, store)), catalog, store
        )

    def _add(self, row: Row) -> None:
        place = row["game"], row["mode"], row["method"]
        key = *place, row["augmentation"], row["settings"], row["steps"]
        if (config := self._configs.get(key)) is None:
            settings = dict(item.partition("=")[::2] for item in shlex.split(row["settings"]))
            config = self._configs[key] = Configuration(*place, row["augmentation"], settings, row["steps"])
            self._index[place].append(config)
        seed = config.seeds.setdefault(row["seed"], Seed(row["run"], run=row.get("planned")))
        seed.scores[row["split"]] = row["score"]

    @property
    def configs(self) -> list[Configuration]:
        return list(self._configs.values())

    def budget(self, config: Configuration) -> int:
        """Its setting `steps`."""
        return int(config.settings.get("steps") or self.catalog.default(config.benchmark, "", "steps"))

    def default_of(self, config: Configuration, key: str) -> str:
        if key not in self.catalog.settings:  # of a plug-in that this report has not loaded
            return "default"
        teacher = config.settings.get("exda.teacher")
        default = self.catalog.default_in_run(config.game, config.method, key, teacher)
        if default is None:
            return config.benchmark.resolved_settings(config.game, {key: "null"}).get(key, "default")
        return self.catalog.settings[key].spell(default, self.budget(config))

    def value_of(self, config: Configuration, key: str) -> str:
        return config.settings.get(key) or self.default_of(config, key)

    def _has(self, config: Configuration, key: str, wanted: Any) -> bool:
        text = (
            self.default_of(config, key)
            if wanted is None
            else self.catalog.settings[key].spell(wanted, self.budget(config))
        )
        return self.value_of(config, key) == text

    def serves_any_augmentation(self, config: Configuration) -> bool:
        """True of PPO, say, but not of DrQ with `none`, which is a choice of its own."""
        entry = self.catalog.methods[config.benchmark.name].get(config.method)
        is_a_choice = entry is not None and entry.augments and not entry.target._needs_augmentation
        return config.augmentation == "none" and not is_a_choice

    def of_method(self, query: Query) -> list[Configuration]:
        """All that have its game, mode, method and augmentation, whatever their settings."""
        benchmark = GAMES[query.game]
        found = self._index.get(
            (query.game, query.mode if benchmark.has_modes else NO_MODE, query.method), []
        )
        name = query.augmentation or spell(self.catalog.default(benchmark, query.method, "augmentation"))
        exact = [config for config in found if config.augmentation == name]
        return exact or list(filter(self.serves_any_augmentation, found))

    def find(self, query: Query) -> Configuration | None:
        """The configuration that changes the fewest settings, provided the others all add to its changes."""
        found = [
            config
            for config in self.of_method(query)
            if all(self._has(config, key, wanted) for key, wanted in query.where.items())
            and query.where.keys() >= config.settings.keys() & self.design_keys
        ]
        found.sort(key=lambda config: len(config.settings))
        if any(not found[0].settings.items() < other.settings.items() for other in found[1:]):
            raise Ambiguous(found)
        return found[0] if found else None

    def baseline(self, query: Query, shared: dict[str, Any]) -> Configuration | None:
        """The one configuration that divides a game's scores: as `find`, or else its method's only one.

        `shared` are the settings that the whole comparison has. They apply if the baseline's runs vary them.
        """
        rivals = self.of_method(query)
        if len(rivals) == 1 and not query.where:
            return rivals[0]
        where = {key: value for key, value in shared.items() if any(key in one.settings for one in rivals)}
        return self.find(Query(query.game, query.mode, query.method, query.augmentation, where | query.where))


def differing_keys(configs: list[Configuration]) -> set[str]:
    """The settings on which some configurations disagree."""
    keys = {key for config in configs for key in config.settings}
    return {key for key in keys if len({config.settings.get(key) for config in configs}) > 1}
