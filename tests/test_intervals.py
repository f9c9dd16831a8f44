"""Aggregates by hand, and how often intervals cover the truth in simulated repeats of published tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.report import published, statistics
from harness.report.scales import Sample, Scaled, can_divide, ratio

REPEATS, SEEDS = 300, 5


def raw(*games):
    return [Scaled(Sample.of(scores)) for scores in games]


def test_the_aggregates_by_hand():
    games = raw([0, 1, 2, 3], [4, 5, 6, 100])
    estimate = statistics.interquartile_mean(games)
    assert estimate == statistics.interquartile_mean(games) and estimate.value == 3.5
    assert estimate.interval[0] < 3.5 < estimate.interval[1]
    assert statistics.interquartile_mean(raw([0] * 3, [1] * 3)).interval == pytest.approx((0.5, 0.5))
    # The middle half of 1, 2, 3, 4, 10 is three quarters of 2, all of 3 and three quarters of 4.
    assert statistics.interquartile_mean(raw([1, 2, 3, 5, 10])).value == pytest.approx((1.5 + 3 + 3.75) / 2.5)
    assert statistics.interquartile_mean(raw([0] * 9, [1])) == (pytest.approx(0.5), None)  # games weigh alike
    share, band = statistics.performance_profile(games, np.array([-1, 2.5, 50]))
    assert share.tolist() == [1, 5 / 8, 1 / 8] and (band[0] <= share).all() and (share <= band[1]).all()


@given(st.lists(st.lists(st.integers(0, 50), min_size=4, max_size=4), min_size=1, max_size=5))
def test_with_four_seeds_the_iqm_is_scipys_trimmed_mean(games):
    assert statistics.interquartile_mean(raw(*games)).value == pytest.approx(
        stats.trim_mean(np.ravel(games), 0.25)
    )


@given(
    st.lists(st.integers(0, 5), min_size=2, max_size=6), st.lists(st.integers(0, 5), min_size=2, max_size=6)
)
def test_probability_of_improvement_is_the_mann_whitney_share(ours, theirs):
    expected = stats.mannwhitneyu(ours, theirs).statistic / len(ours) / len(theirs)
    assert statistics.probability_of_improvement([(ours, theirs)]).value == pytest.approx(expected)


def test_every_published_ppo_mean_can_divide():
    for (*_, game, method), by_table in published.cells().items():
        assert method != "ppo" or all(can_divide(Sample(p.mean, p.std, 5), game) for p in by_table.values())


def printed(table, method):
    """The means and deviations of a published column, with a row for each game."""
    cells = sorted(
        (key[3], found[table])
        for key, found in published.cells().items()
        if table in found and key[4] == method
    )
    return np.array([(cell.mean, cell.std) for _, cell in cells]).T[..., None]


@pytest.mark.parametrize(
    ("table", "method"), [(11, "exda"), (11, "drac"), (17, "inda"), (13, "inda"), (13, "rad")]
)
def test_intervals_cover_the_truth_nine_times_in_ten_with_five_seeds(table, method, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 400)
    (mean, std), (ppo_mean, ppo_std), rng = (
        printed(table, method),
        printed(table, "ppo"),
        np.random.default_rng(0),
    )
    population = (mean + std * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)) / ppo_mean
    levels = np.quantile(population, np.linspace(0.05, 0.95, 10))
    truths = [
        stats.trim_mean(population.ravel(), 0.25),
        stats.norm.cdf((mean - ppo_mean) / np.hypot(std, ppo_std)).mean(),
    ]
    truths = np.array([*truths, *((population > level).mean() for level in levels)])
    edges = []
    for _ in range(REPEATS):
        ours, theirs = (
            rng.normal(*moments, (len(mean), SEEDS)) for moments in ((mean, std), (ppo_mean, ppo_std))
        )
        games = [ratio(Sample.of(own), Sample.of(ppo)) for own, ppo in zip(ours, theirs, strict=True)]
        chance = statistics.probability_of_improvement(list(zip(ours, theirs, strict=True)))
        band = statistics.performance_profile(games, levels)[1]
        edges.append([statistics.interquartile_mean(games).interval, chance.interval, *band.T])
    low, high = np.transpose(edges, (2, 0, 1))
    covered = ((low - 1e-3 <= truths) & (truths <= high + 1e-3)).mean(0)
    assert covered.min() >= 0.9
    assert np.mean((high - low)[:, 0]) < 1.5 * 3.92 * np.std((low + high)[:, 0] / 2)  # and not by being vast
