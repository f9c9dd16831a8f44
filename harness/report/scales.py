"""Puts the scores of different games on one scale. Tables, figures and studies all follow these rules."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from harness.benchmarks import GAMES
from harness.report.dataset import Configuration

LEAST_DEVIATIONS = 2  # that a baseline's mean must lie above zero; the published ones lie about 3 or more
LEAST_SHARE = 0.02  # of the game's range, which also catches a single seed that is near zero


@dataclass(frozen=True)
class Sample:
    """One configuration's scores on one split."""

    mean: float
    std: float | None
    seeds: int
    scores: tuple[float, ...] = ()  # empty if published
    details: tuple[str, ...] = ()  # the runs behind it, or its source
    config: Configuration | None = None

    @classmethod
    def of(
        cls, scores: Iterable[float], details: tuple[str, ...] = (), config: Configuration | None = None
    ) -> "Sample":
        scores = tuple(scores)
        std = statistics.stdev(scores) if len(scores) > 1 else None
        return cls(statistics.fmean(scores), std, len(scores), scores, details, config)


class Scaled(NamedTuple):
    """A sample whose scores count as (score − low) / span."""

    sample: Sample
    divisor: Sample | None = None  # the baseline whose mean is the span
    low: float = 0.0
    span: float = 1.0

    @property
    def mean(self) -> float:
        return (self.sample.mean - self.low) / self.span


def _range(sample: Sample, game: str) -> tuple[float, float]:
    mode = (sample.config.settings.get("eval.mode") or sample.config.mode) if sample.config else ""
    return GAMES[game].score_range(game, mode)


def can_divide(baseline: Sample, game: str) -> bool:
    """A baseline that is noise around zero would give a huge ratio, which then decides every average."""
    low, high = _range(baseline, game)
    return baseline.mean >= max(LEAST_DEVIATIONS * (baseline.std or 0), LEAST_SHARE * (high - low))


def ratio(sample: Sample, baseline: Sample) -> Scaled:
    return Scaled(sample, baseline, 0, baseline.mean)


def on_fixed_scale(sample: Sample, game: str, normalise: str) -> Scaled:
    """`normalise` is benchmark or none."""
    low, high = _range(sample, game) if normalise == "benchmark" else (0, 1)
    return Scaled(sample, None, low, high - low)


def mean_over_games(scaled: Iterable[Scaled]) -> float:
    """With PPO as the divisor, this is the paper's average."""
    return statistics.fmean(game.mean for game in scaled)
