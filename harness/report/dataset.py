"""Results grouped by configuration, and the rule that picks the configuration for a cell."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from harness import games
from harness.plan.reader import spell_setting
from harness.plan.stages import Run
from harness.report.rows import Row, result_rows
from harness.store import Store
from harness.sweep.catalog import Catalog
from harness.sweep.values import parse_count, spell

# These make a run another experiment, so a cell takes such a run only if it asks for it by name.
DESIGN_KEYS = {
    *("start.steps", "start.method", "start.augmentation", "da.window", "eval.mode"),
    *("ucb.arms", "ucb.identity_arm", "ucb_drac.identity_arm", "sac.encoder", "drq.k", "drq.m"),
    *("exda.teacher", "exda.teacher_augmentation", "exda.reinit", "exda.value_term", "exda.clean_term"),
}


@dataclass
class Seed:
    name: str
    scores: dict[str, float] = field(default_factory=dict)
    run: Run | None = None


@dataclass(eq=False)
class Config:
    """Runs that differ in their seed alone. They are the only ones that are ever averaged."""

    game: str
    mode: str
    method: str
    augmentation: str
    settings: dict[str, str]
    steps: int | None
    seeds: dict[int, Seed] = field(default_factory=dict)

    @property
    def benchmark(self) -> str:
        return games.BENCHMARK[self.game]

    @property
    def runs(self) -> list[Run]:
        """Empty if the scores came from a file."""
        return [seed.run for seed in self.seeds.values() if seed.run]

    @property
    def is_shortened(self) -> bool:
        return self.steps is not None and games.is_shortened(self.game, self.steps)


@dataclass(frozen=True)
class Query:
    game: str
    mode: str
    method: str
    augmentation: str | None  # None for the method's default
    where: dict[str, Any]


class Ambiguous(Exception):
    pass


class Dataset:
    def __init__(self, catalog: Catalog, store: Store | None = None) -> None:
        self.catalog, self.store = catalog, store
        self._configs: dict[tuple[object, ...], Config] = {}
        self._index: dict[tuple[str, str, str], list[Config]] = defaultdict(list)
        self.splits: dict[str, None] = {}

    @classmethod
    def from_rows(cls, rows: Iterable[Row], catalog: Catalog) -> "Dataset":
        data = cls(catalog)
        for row in rows:
            data._add(row)
        return data

    @classmethod
    def from_store(cls, runs: Iterable[Run], store: Store, catalog: Catalog) -> "Dataset":
        data = cls(catalog, store)
        for run in runs:
            data._seed(
                run.labels() | {"settings": run.settings, "steps": run.steps, "run": run.name}
            ).run = run
            data.splits |= dict.fromkeys(final.split for final in run.finals)
            for row in result_rows(run, store):
                data._add(row)
        return data

    def _seed(self, row: Row) -> Seed:
        place = row["game"], row["mode"], row["method"]
        key = *place, row["augmentation"], row["settings"], row["steps"]
        if (config := self._configs.get(key)) is None:
            settings = dict(item.partition("=")[::2] for item in shlex.split(row["settings"]))
            config = self._configs[key] = Config(*place, row["augmentation"], settings, row["steps"])
            self._index[place].append(config)
        return config.seeds.setdefault(row["seed"], Seed(row["run"]))

    def _add(self, row: Row) -> None:
        seed, self.splits[row["split"]] = self._seed(row), None
        if row["score"] is not None:
            seed.scores[row["split"]] = row["score"]

    @property
    def configs(self) -> list[Config]:
        return list(self._configs.values())

    def _has(self, config: Config, key: str, wanted: Any) -> bool:
        if key not in self.catalog.defaults:  # of a plug-in that this report has not loaded
            return config.settings.get(key) == wanted
        default = self.catalog.default(config.benchmark, config.method, key)
        steps = parse_count(
            config.settings.get("steps") or self.catalog.default(config.benchmark, "", "steps")
        )
        actual = config.settings.get(key, spell_setting(key, default, steps))
        return actual == spell_setting(key, default if wanted is None else wanted, steps)

    def serves_any_augmentation(self, config: Config) -> bool:
        """True of PPO, say, but not of DrQ with `none`, which is a choice of its own."""
        entry = self.catalog.methods[config.benchmark].get(config.method)
        is_a_choice = config.benchmark != "procgen" and entry is not None and entry.augments
        return config.augmentation == "none" and not is_a_choice

    def candidates(self, query: Query) -> list[Config]:
        benchmark = games.BENCHMARK[query.game]
        mode = query.mode if benchmark == "procgen" else "default"
        fitting = [
            config
            for config in self._index.get((query.game, mode, query.method), ())
            if all(self._has(config, key, wanted) for key, wanted in query.where.items())
            and query.where.keys() >= config.settings.keys() & DESIGN_KEYS
        ]
        name = query.augmentation or spell(self.catalog.default(benchmark, query.method, "augmentation"))
        exact = [config for config in fitting if config.augmentation == name]
        return exact or list(filter(self.serves_any_augmentation, fitting))

    def find(self, query: Query) -> Config | None:
        """The configuration that changes the fewest settings, provided the others all add to its changes."""
        found = sorted(self.candidates(query), key=lambda config: len(config.settings))
        if any(not found[0].settings.items() < other.settings.items() for other in found[1:]):
            raise Ambiguous(" / ".join(_describe(config) for config in found))
        return found[0] if found else None

    def baseline(self, query: Query, of: Config) -> Config | None:
        """Among several baselines, the one that shares the most settings with `of` and adds none."""
        found = self.candidates(query)
        if len(found) > 1:
            found = [config for config in found if config.settings.items() <= of.settings.items()]
            most = max((len(config.settings) for config in found), default=0)
            found = [config for config in found if len(config.settings) == most]
        if len(found) > 1:
            found = [config for config in found if config.steps == of.steps]
        return found[0] if len(found) == 1 else None


def _describe(config: Config) -> str:
    return " ".join(f"{key}={value}" for key, value in config.settings.items()) or f"{config.steps} steps"
