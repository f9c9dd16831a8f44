"""Finds the numbers of one cell, measured or published, and notes what a reader must be told about them."""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from harness import games
from harness.report import published
from harness.report.dataset import Ambiguous, Config, Dataset, Query
from harness.report.declaration import CITED, Column, Declaration, Part
from harness.store import Store
from harness.sweep.catalog import BENCHMARK_DEFAULTS


@dataclass(frozen=True)
class Sample:
    """One configuration's scores on one split."""

    mean: float
    std: float | None
    seeds: int
    scores: tuple[float, ...] = ()  # empty if published
    details: tuple[str, ...] = ()  # the runs behind it, or its source
    config: Config | None = None


@dataclass
class Caveats:
    """What has to stand on the face of a table or figure."""

    steps: set[int] = field(default_factory=set)  # of shortened runs
    step_unit: str = ""
    settings: dict[str, set[str]] = field(default_factory=dict)
    missing: set[tuple[object, ...]] = field(default_factory=set)
    other: dict[str, None] = field(default_factory=dict)
    seeds: Counter[int] = field(default_factory=Counter)

    def say(self, text: str) -> None:
        self.other[text] = None

    def saw(self, config: Config, query: Query) -> None:
        if config.is_shortened and config.steps:
            self.steps.add(config.steps)
            self.step_unit = games.STEP_UNIT[config.benchmark]
        if config.steps is None:
            self.say("The file of results does not state the runs' budget.")
        for key in config.settings.keys() - query.where.keys():
            self.settings.setdefault(key, set()).add(config.settings[key])

    @property
    def usual_seeds(self) -> int:
        return max(self.seeds, key=lambda count: (self.seeds[count], count), default=0)

    @property
    def warning(self) -> str:
        """The few words that go beside the title."""
        return ", ".join(
            word for word, due in (("shortened runs", self.steps), ("incomplete", self.missing)) if due
        )

    def notes(self) -> list[str]:
        notes = list(self.other)
        if self.steps:
            span = " to ".join(f"{steps:,}" for steps in sorted({min(self.steps), max(self.steps)}))
            notes.append(f"Shortened runs of {span} {self.step_unit}: a miniature, not a reproduction.")
        if self.missing:
            notes.append("Incomplete: some runs are missing or failed.")
        if self.settings:
            changes = (f"{key}={'/'.join(sorted(values))}" for key, values in sorted(self.settings.items()))
            notes.append(f"Settings other than the defaults: {', '.join(changes)}.")
        return notes


class Cells:
    """The cells of one declaration. Without a dataset they are the published ones."""

    def __init__(self, declaration: Declaration, data: Dataset | None) -> None:
        self.declaration, self.data, self.caveats = declaration, data, Caveats()

    @property
    def store(self) -> Store:
        """For figures that need more than final scores."""
        assert self.data and self.data.store
        return self.data.store

    def config(self, part: Part, game: str, column: Column) -> Config | None:
        assert self.data
        query = part.query(game, column)
        try:
            config = self.data.find(query)
        except Ambiguous as error:
            self.caveats.say(f"{column.label} on {game} is left out, since several settings fit: {error}.")
            return None
        if config is None:
            self.caveats.missing.add((game, column.label))
        else:
            self.caveats.saw(config, query)
        return config

    def sample(self, part: Part, game: str, column: Column, split: str) -> Sample | None:
        if column.is_cited:
            steps = part.where.get("steps") or BENCHMARK_DEFAULTS[part.benchmark].get("steps")
            method = column.method.removeprefix(CITED)
            return self._printed(published.cited(game, method, steps) or published.cited(game, method), 0)
        if self.data is None:
            key = part.mode, part.augmentation or "", split, game, column.method
            return self._printed(published.cell(self.declaration.published or 0, *key), published.SEEDS)
        return self._measured(self.config(part, game, column), split)

    def baseline(self, part: Part, game: str, split: str, of: Sample) -> Sample | None:
        """PPO's sample to set beside another."""
        if self.data is None or of.config is None:
            return self.sample(part, game, Column("PPO", "ppo"), split)
        query = Query(game, of.config.mode, "ppo", part.augmentation, {})
        if "eval.mode" in of.config.settings:
            query.where["eval.mode"] = of.config.settings["eval.mode"]
        if config := self.data.baseline(query, of.config):
            self.caveats.saw(config, query)
        return self._measured(config, split)

    def _printed(self, printed: published.Printed | None, seeds: int) -> Sample | None:
        if printed is None:
            return None
        if seeds:
            self.caveats.seeds[seeds] += 1
        return Sample(printed.mean, printed.std, seeds, details=(f"published: {printed.source}",))

    def _measured(self, config: Config | None, split: str) -> Sample | None:
        if config is None:
            return None
        seeds = dict(sorted(config.seeds.items()))
        scores = tuple(seed.scores[split] for seed in seeds.values() if split in seed.scores)
        if len(scores) < len(seeds):
            self.caveats.missing.add((config, split))
        if not scores:
            return None
        self.caveats.seeds[len(scores)] += 1
        details = tuple(
            f"{seed.name or f'seed {number}'}: "
            + (f"{seed.scores[split]:.4g}" if split in seed.scores else "missing")
            for number, seed in seeds.items()
        )
        std = statistics.stdev(scores) if len(scores) > 1 else None
        return Sample(statistics.fmean(scores), std, len(scores), scores, details, config)

    def printed_average(self, part: Part, column: Column, split: str) -> float | None:
        key = self.declaration.published or 0, part.augmentation or "", split, column.method
        return published.averages().get(key)

    def against_ppo(self, part: Part, column: Column, split: str) -> dict[str, tuple[Sample, Sample]]:
        """For each game that allows a ratio, the column's sample and PPO's."""
        pairs = {}
        for game in part.games:
            if (sample := self.sample(part, game, column, split)) is None:
                continue
            if (ppo := self.baseline(part, game, split, sample)) is None:
                self.caveats.say(f"No PPO run matches on {game} ({split}), so that game has no ratio.")
            elif ppo.mean <= 0:
                self.caveats.say(
                    f"PPO's mean on {game} ({split}) is {ppo.mean:.2f}, so that game has no ratio."
                )
            else:
                pairs[game] = sample, ppo
        return pairs


def mean_ratio(pairs: dict[str, tuple[Sample, Sample]]) -> float:
    """The paper's average: the mean over games of a method's mean divided by PPO's."""
    return statistics.fmean(sample.mean / ppo.mean for sample, ppo in pairs.values())
