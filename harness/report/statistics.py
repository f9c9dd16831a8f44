"""Aggregates over games and seeds, after Agarwal et al. (2021), with intervals that hold for five seeds.

Every game weighs the same, however many seeds it has. The intervals come from a bootstrap over each game's
seeds, and over the seeds of the baseline that divides them.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from harness.report.scales import Scaled

RESAMPLES, FEWEST_RESAMPLES = 2000, 200
_VALUES_IN_ALL, _VALUES_AT_ONCE = 20_000_000, 1_000_000  # which bound the time and the memory
Runs = Sequence[np.ndarray]  # for each game, an array of shape (resamples, seeds)


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None if a game has a single seed


def _resample(scores: np.ndarray, count: int, rng: np.random.Generator, tails: bool) -> np.ndarray:
    """A plain bootstrap of a few seeds is far too narrow, since it takes their deviation for the true one.

    Here each resample is moved so that its mean follows Student's t, and its runs are jittered, since unseen
    runs need not equal those seen. For a statistic of the `tails`, its deviation is uncertain too.
    """
    seeds, std = len(scores), scores.std(ddof=1)
    drawn = rng.choice(scores, (count, seeds)) + rng.normal(0, std / seeds**0.5, (count, seeds))
    spread = np.sqrt((seeds - 1) / rng.chisquare(seeds - 1, (count, 1)))  # the true deviation over `std`
    means = scores.mean() + spread * rng.normal(0, std / seeds**0.5, (count, 1))
    return means + (spread if tails else 1) * (drawn - drawn.mean(1, keepdims=True))


def _bootstrap(
    statistic: Callable[[Runs], np.ndarray], samples: Iterable[Sequence[float]], tails: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """The statistic, and the two edges of its 95% interval."""
    arrays = [np.array(sample, float) for sample in samples]
    value, size = statistic([scores[None] for scores in arrays])[0], sum(map(len, arrays))
    if min(map(len, arrays)) < 2:
        return value, None
    rng, total = np.random.default_rng(0), max(FEWEST_RESAMPLES, min(RESAMPLES, _VALUES_IN_ALL // size))
    batches = np.array_split(np.arange(total), min(total, -(-total * size // _VALUES_AT_ONCE)))
    found = [statistic([_resample(scores, len(batch), rng, tails) for scores in arrays]) for batch in batches]
    low, high = np.percentile(np.concatenate(found), [2.5, 97.5], axis=0)
    return value, np.array([np.minimum(low, value), np.maximum(high, value)])


def _of_normalised(
    statistic: Callable[[Runs], np.ndarray], games: Sequence[Scaled], tails: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """The baseline's own column is resampled once, for both sides of its ratio."""
    samples = {
        id(side.config or side): side for game in games for side in (game.sample, game.divisor) if side
    }

    def normalised(drawn: Runs) -> np.ndarray:
        runs, scaled = dict(zip(samples, drawn, strict=True)), []
        for sample, divisor, low, span in games:
            by = (
                runs[id(divisor.config or divisor)].mean(1, keepdims=True).clip(span / 100)
                if divisor
                else span
            )
            scaled.append((runs[id(sample.config or sample)] - low) / by)
        return statistic(scaled)

    return _bootstrap(normalised, (sample.scores for sample in samples.values()), tails)


def _estimate(value: np.ndarray, edges: np.ndarray | None) -> Estimate:
    return Estimate(float(value), None if edges is None else (float(edges[0]), float(edges[1])))


def _interquartile_mean(games: Runs) -> np.ndarray:
    """A run that straddles a quartile counts in part, so the value does not drift with the seed count."""
    scores = np.concatenate(games, 1)
    order = scores.argsort(1)
    weights = np.concatenate([np.full(runs.shape[1], 1 / runs.shape[1] / len(games)) for runs in games])[
        order
    ]
    upper = weights.cumsum(1)
    inside = upper.clip(0.25, 0.75) - (upper - weights).clip(0.25, 0.75)
    return 2 * (np.take_along_axis(scores, order, 1) * inside).sum(1)


def interquartile_mean(games: Sequence[Scaled]) -> Estimate:
    return _estimate(*_of_normalised(_interquartile_mean, games))


def probability_of_improvement(pairs: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Estimate:
    """The chance that a random run beats a random one of the baseline on a random game. Ties count half."""

    def statistic(drawn: Runs) -> np.ndarray:
        shares = []
        for ours, theirs in zip(drawn[::2], drawn[1::2], strict=True):
            count, ranks = ours.shape[1], stats.rankdata(np.concatenate([ours, theirs], 1), axis=1)
            shares.append((ranks[:, :count].mean(1) - (count + 1) / 2) / theirs.shape[1])
        return np.mean(shares, 0)

    return _estimate(*_bootstrap(statistic, (side for pair in pairs for side in pair)))


def performance_profile(games: Sequence[Scaled], thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of runs above each threshold, and the two edges of its 95% band."""

    def statistic(scaled: Runs) -> np.ndarray:
        return np.mean([[(runs > level).mean(1) for level in thresholds] for runs in scaled], 0).T

    share, band = _of_normalised(statistic, games, tails=True)
    return share, np.array([share, share]) if band is None else band


def ratio_interval(games: Sequence[Scaled]) -> tuple[float, float]:
    """A 95% interval for the mean ratio: the delta method, with Welch's degrees of freedom."""
    terms = [
        ((slope * (side.std or 0) / game.span / len(games)) ** 2 / side.seeds, side.seeds - 1)
        for game in games
        for side, slope in ((game.sample, 1), (game.divisor, game.mean))
        if side
    ]
    variance, mean = sum(term for term, _ in terms), float(np.mean([game.mean for game in games]))
    freedom = variance**2 / sum(term**2 / own for term, own in terms) if variance else 1
    margin = float(stats.t.ppf(0.975, freedom)) * variance**0.5
    return mean - margin, mean + margin
