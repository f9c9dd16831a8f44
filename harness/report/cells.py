"""Finds the numbers of one cell, measured or published, and notes what a reader must be told about them."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from harness.benchmarks.base import NO_MODE
from harness.report import published
from harness.report.caveats import Caveats
from harness.report.dataset import Ambiguous, Configuration, Dataset, differing_keys
from harness.report.declaration import CITED, NORMALISED_KINDS, Column, Declaration, Part
from harness.report.labels import SPLIT_NAMES, game_name, listed, method_label, plain, variant_label
from harness.report.scales import Sample, Scaled, can_divide, on_fixed_scale, ratio
from harness.report.table import number
from harness.store import Store
from harness.sweep.catalog import Catalog
from harness.sweep.settings import Top


def measured(config: Configuration | None, split: str) -> Sample | None:
    seeds = sorted(config.seeds.items()) if config else []
    found = [(seed.name or f"seed {number}", seed.scores.get(split)) for number, seed in seeds]
    details = tuple(f"{name}: {'missing' if score is None else f'{score:.4g}'}" for name, score in found)
    scores = [score for _, score in found if score is not None]
    return Sample.of(scores, details, config) if scores else None


class Cells:
    """The cells of one declaration. Without a dataset they are the published ones."""

    def __init__(self, declaration: Declaration, data: Dataset | None) -> None:
        self.declaration, self.data = declaration, data
        self.caveats = Caveats(declaration.is_shipped or declaration.published is not None)
        self._baselines: dict[tuple[int, str], tuple[Configuration | None, str]] = {}
        self._used_baselines: dict[str, set[str]] = defaultdict(set)  # the games of each, by its label
        self._samples: dict[tuple[Configuration, str], Sample | None] = {}

    @property
    def store(self) -> Store:
        """For figures that need more than final scores."""
        assert self.data and self.data.store
        return self.data.store

    def games(self, part: Part, split: str) -> list[str]:
        """Those of a part that have this split. In mode easy, say, Heist has no unseen backgrounds."""
        if found := [config for column in part.columns for config in (column.configs or {}).values()]:
            played = {config.game for config in found if split in config.splits}
            return [game for game in part.games if game in played]
        modes = {
            query.where.get("eval.mode") or query.mode
            for column in part.columns
            for query in [part.query("", column)]
        }
        if split not in part.benchmark.splits:
            return list(part.games)
        return [
            game
            for game in part.games
            if any(split in part.benchmark.splits_of(game, mode) for mode in modes)
        ]

    def config(self, part: Part, game: str, column: Column) -> Configuration | None:
        assert self.data
        query = part.query(game, column)
        try:
            config = self.data.find(query) if column.configs is None else column.configs.get(game)
        except Ambiguous as error:
            keys = listed(sorted(differing_keys(error.configs)) or ["steps"])
            self.caveats.say(
                f"{plain(column.label)} on {game_name(game)} is left out, since several settings fit; "
                f"they differ in {keys}."
            )
            return None
        if config:
            self.caveats.saw(config, self.data.budget(config), column.label, {*query.where})
        elif column.configs is None:
            self.caveats.is_incomplete = True
        return config

    def sample(self, part: Part, game: str, column: Column, split: str) -> Sample | None:
        if column.is_cited:
            steps = part.where.get("steps") or part.benchmark.defaults.get("steps", Top.steps)
            mode = part.mode if part.benchmark.has_modes else NO_MODE
            place = game, mode, split, column.method.removeprefix(CITED)
            printed = published.cited(*place, steps) or published.cited(*place)
            sample = self._printed(printed, 0)
            return replace(sample, seeds=printed.seeds) if sample and printed else None
        if self.data is None:
            key = part.mode, part.augmentation or "", split, game, column.method
            return self._printed(published.cell(self.declaration.published or 0, *key), published.SEEDS)
        config = self.config(part, game, column)
        # A column that the sweep itself gave rise to misses no split that the sweep did not ask for.
        return (
            self._measured(config, split)
            if config and (column.configs is None or split in config.splits)
            else None
        )

    def _printed(self, printed: published.Printed | None, seeds: int) -> Sample | None:
        if printed is None:
            return None
        if seeds:
            self.caveats.seeds[seeds] += 1
        return Sample(printed.mean, printed.std, seeds, details=(f"published: {printed.source}",))

    def _measured(self, config: Configuration, split: str) -> Sample | None:
        if (config, split) not in self._samples:
            self._samples[config, split] = measured(config, split)
        sample = self._samples[config, split]
        if note := config.benchmark.split_note(split, config.settings):
            self.caveats.say(note)
        self.caveats.is_incomplete |= not sample or sample.seeds < len(config.seeds)
        if sample:
            self.caveats.seeds[sample.seeds] += 1
        return sample

    def printed_average(self, part: Part, column: Column, split: str) -> float | None:
        key = self.declaration.published or 0, part.augmentation or "", split, column.method
        return published.averages().get(key)

    def baseline_name(self, part: Part) -> str:
        method = part.baseline.method if part.baseline else part.benchmark.baseline
        return method_label(
            method.removeprefix(CITED), part.benchmark, self.data.catalog if self.data else Catalog()
        )

    def find_baseline(self, part: Part, game: str) -> tuple[Configuration | None, str]:
        """The configuration that divides a game's scores, with its label; or else why there is none."""
        if (id(part), game) not in self._baselines:
            assert self.data
            name = self.baseline_name(part)
            column = part.baseline or Column(name, part.benchmark.baseline)
            query = Part(mode=part.mode, augmentation=part.augmentation).query(game, column)
            try:
                config, label = self.data.baseline(query, part.where), f"No {name} run matches"
            except Ambiguous:
                config, label = (
                    None,
                    f"No {name} run has the default settings, and none is named the baseline",
                )
            if config:
                keys = differing_keys(self.data.of_method(query))
                label = variant_label(
                    name, config.method, {key: self.data.value_of(config, key) for key in keys}
                )
            self._baselines[id(part), game] = config, label
        return self._baselines[id(part), game]

    def baseline_config(self, part: Part, game: str) -> Configuration | None:
        assert self.data
        config, label = self.find_baseline(part, game)
        if config is None:
            self.caveats.say(f"{game_name(game)} has no comparison. {label}.")
            return None
        self._used_baselines[label].add(game)
        if not any(
            column.method == config.method for other in self.declaration.parts for column in other.columns
        ):
            self.caveats.saw(config, self.data.budget(config), label, set())
        return config

    def baseline(self, part: Part, game: str, split: str) -> Sample | None:
        """The one sample that all of a game's scores are compared with."""
        if self.data is None or (part.baseline and part.baseline.is_cited):
            self._used_baselines[self.baseline_name(part)].add(game)
            return self.sample(part, game, part.baseline or Column("PPO", "ppo"), split)
        config = self.baseline_config(part, game)
        return self._measured(config, split) if config else None

    def baseline_note(self) -> str:
        """Which runs the scores were compared with."""
        if len(self._used_baselines) < 2:
            return next(iter(self._used_baselines), "the baseline")
        return listed(
            [
                f"{label} on {listed(sorted(map(game_name, played)))}"
                for label, played in self._used_baselines.items()
            ]
        )

    @cached_property
    def has_divisors(self) -> bool:
        return any(
            (sample := measured(self.find_baseline(part, game)[0], split)) and can_divide(sample, game)
            for part, split in self.declaration.blocks()
            for game in part.games
            if split != "distance"
        )

    def scale(self, part: Part, split: str) -> str:
        """ppo, benchmark or none. By default Procgen's scores are ratios, unless no game has a divisor."""
        if split == "distance":
            return "none"
        if part.normalise:
            return part.normalise
        wants_ratios = part.benchmark.usual_scale == "ppo" or part.baseline
        is_fixed = self.data is None or self.caveats.of_a_paper or (part.baseline and part.baseline.is_cited)
        if wants_ratios and (is_fixed or self.has_divisors):
            return "ppo"
        return (
            "benchmark"
            if part.benchmark.usual_scale == "benchmark" or part.kind in NORMALISED_KINDS
            else "none"
        )

    def divides(self, baseline: Sample, game: str, split: str, name: str) -> bool:
        if not (is_clear := can_divide(baseline, game)):
            spread = "" if baseline.std is None else f" ± {number(baseline.std)}"
            self.caveats.say(
                f"{name} scores {number(baseline.mean)}{spread} on {game_name(game)} ({SPLIT_NAMES[split]}), "
                "which is not clearly above zero, so that game has no ratio."
            )
        return is_clear

    def scaled(self, part: Part, column: Column, split: str) -> dict[str, Scaled]:
        """A column's samples on the part's scale, for each game that allows it."""
        found, scale = {}, self.scale(part, split)
        for game in self.games(part, split):
            if (sample := self.sample(part, game, column, split)) is None:
                continue
            if scale != "ppo":
                found[game] = on_fixed_scale(sample, game, scale)
            elif (baseline := self.baseline(part, game, split)) and self.divides(
                baseline, game, split, self.baseline_name(part)
            ):
                found[game] = ratio(sample, baseline)
        return found
