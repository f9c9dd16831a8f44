"""Aggregates over games and seeds, after Agarwal et al. (2021). Each takes one array of seeds per game."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from harness.report.cells import Sample

RESAMPLES = 2000
Pairs = dict[str, tuple[Sample, Sample]]


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None if a game has a single seed


def _estimate(statistic: Callable[..., np.ndarray], strata: Sequence[np.ndarray]) -> Estimate:
    """Seeds are resampled within each stratum."""
    value = float(statistic(*strata))
    if min(map(len, strata)) < 2:
        return Estimate(value, None)
    rng = np.random.default_rng(0)
    result = stats.bootstrap(
        strata, statistic, n_resamples=RESAMPLES, vectorized=True, method="percentile", rng=rng
    )
    return Estimate(value, (float(result.confidence_interval.low), float(result.confidence_interval.high)))


def normalised(pairs: Pairs) -> list[np.ndarray]:
    return [np.array(sample.scores) / ppo.mean for sample, ppo in pairs.values()]


def interquartile_mean(games: Sequence[np.ndarray]) -> Estimate:
    def statistic(*scores: np.ndarray, axis: int = -1) -> np.ndarray:
        return stats.trim_mean(np.concatenate(scores, -1), 0.25, axis=-1)

    return _estimate(statistic, games)


def probability_of_improvement(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> Estimate:
    """The chance that a random run beats a random one of the baseline on a random game. Ties count half."""

    def statistic(*scores: np.ndarray, axis: int = -1) -> np.ndarray:
        pairs = zip(scores[: len(ours)], scores[len(ours) :], strict=True)
        return np.mean(
            [(1 + np.sign(x[..., None] - y[..., None, :])).mean((-1, -2)) / 2 for x, y in pairs], 0
        )

    return _estimate(statistic, [*ours, *theirs])


def performance_profile(games: Sequence[np.ndarray], thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of runs above each threshold, and the two edges of its 95% band."""
    rng, above = np.random.default_rng(0), [scores[:, None] > thresholds for scores in games]
    weights = (
        rng.multinomial(len(runs), [1 / len(runs)] * len(runs), RESAMPLES) / len(runs) for runs in above
    )
    resampled = np.mean([weight @ runs for weight, runs in zip(weights, above, strict=True)], 0)
    return np.mean([runs.mean(0) for runs in above], 0), np.percentile(resampled, [2.5, 97.5], axis=0)


def ratio_interval(pairs: Pairs) -> tuple[float, float]:
    """A 95% interval for the mean ratio: the delta method, with Welch's degrees of freedom."""
    terms, ratios = [], [sample.mean / base.mean for sample, base in pairs.values()]
    for (sample, base), ratio in zip(pairs.values(), ratios, strict=True):
        for side, slope in ((sample, 1), (base, ratio)):
            terms.append(
                ((slope * (side.std or 0) / base.mean / len(pairs)) ** 2 / side.seeds, side.seeds - 1)
            )
    variance = sum(term for term, _ in terms)
    freedom = variance**2 / sum(term**2 / own for term, own in terms) if variance else 1
    margin = float(stats.t.ppf(0.975, freedom)) * variance**0.5
    return float(np.mean(ratios)) - margin, float(np.mean(ratios)) + margin
