"""A trial's value: its mean over games, under the same rules as a report's averages."""

from dataclasses import replace

from harness.errors import StageError
from harness.report.cells import Cells, measured
from harness.report.dataset import Dataset
from harness.report.declaration import Declaration
from harness.report.scales import mean_over_games, on_fixed_scale, ratio
from harness.stages.runs import Run
from harness.store import Store
from harness.tune.file import Study


class Objective:
    def __init__(self, study: Study, baseline: list[Run]) -> None:
        self._study, self._baseline = study, baseline
        self.notes: list[str] = []  # on how the latest value came about

    def value(self, runs: list[Run], store: Store) -> float:
        study, catalog = self._study, self._study.sweep.catalog
        cells = Cells(Declaration("", "summary", "", ()), Dataset.from_store(self._baseline, store, catalog))
        scaled, scales = [], set()
        for config in Dataset.from_store(runs, store, catalog).configs:
            game, scale = config.game, study.scale(config.game)
            where = {key: config.settings[key] for key in ["eval.mode"] if key in config.settings}
            part = replace(
                study.comparison,
                games=(game,),
                mode=config.mode,
                where=where,
                augmentation=self._augmentation(game),
            )
            for split in sorted(config.splits):
                sample = measured(config, split)
                assert sample
                if scale != "ppo":
                    scaled.append(on_fixed_scale(sample, game, scale))
                    scales.add(config.benchmark.scale_name if scale == "benchmark" else "raw")
                elif (baseline := cells.baseline(part, game, split)) and cells.divides(
                    baseline, game, split, cells.baseline_name(part)
                ):
                    scaled.append(ratio(sample, baseline))
                    scales.add("")
        words = sorted(scale or f"divided by the mean of {cells.baseline_note()}" for scale in scales)
        self.notes = [f"Scores are {', or '.join(words)}.", *cells.caveats.other]
        if not scaled:
            raise StageError(
                f"{' '.join(cells.caveats.other)} Give the study 'normalise: benchmark' or another "
                "'baseline:'"
            )
        mean = mean_over_games(scaled)
        return -mean if study.options.objective == ("distance",) else mean

    def _augmentation(self, game: str) -> str | None:
        return next((run.augmentation for run in self._baseline if run.game == game), None)
