"""Measured scores beside the field's published ones, and the table of hyperparameters."""

import pytest
from support import invent_scores, plan

from harness.plan.runs import plan_runs
from harness.report import sources
from harness.report.hyperparameters import hyperparameters
from harness.report.scales import Sample, on_fixed_scale
from harness.sweep.catalog import Catalog
from harness.sweep.file import load_sweep


def tables_of(name, store, score):
    runs = plan_runs(sweep := load_sweep(name))
    invent_scores(runs, store, lambda run, *_: score + (-1) ** run.seed * (run.seed < 4))
    return {table.name: table for table in sources.of_a_store(sweep, runs, store).tables()}


def test_a_score_is_compared_with_the_one_that_was_published_for_its_split(store):
    tables = tables_of("dmc-generalisation", store, 700)
    lines = {line.labels[2]: line for line in tables["scorecard"].lines}
    assert len(lines) == 5 and {line.labels[1] for line in lines.values()} == {"color-hard"}
    _, published, gap, runs = lines["Walker walk"].cells
    assert (published.value, runs.text) == (760, "as declared")
    assert gap.value == pytest.approx(-60 / ((1 + 145**2) / 5) ** 0.5)
    on_training = [line for line in tables["dmc_colours"].lines if "train" in line.labels]
    assert on_training and all(line.cells[-1].value is None for line in on_training)


@pytest.mark.parametrize(
    ("name", "count"),
    [("procgen-standard", 16 * 4), ("drqv2", 21), ("atari-baselines", 52), ("dmc-baselines", 24)],
)
def test_every_cited_score_of_a_shipped_sweep_gets_its_measurement(name, count, store):
    scorecard = tables_of(name, store, 5)["scorecard"]
    assert len(scorecard.lines) == count and {line.cells[3].text for line in scorecard.lines} == {
        "as declared"
    }


def test_hard_mode_has_its_own_scale():
    config = type("Config", (), {"mode": "hard", "settings": {}})
    assert on_fixed_scale(Sample.of([6], config=config), "heist", "benchmark").mean == 0.5


def test_the_hyperparameters_say_who_uses_which_value():
    def rows(*overrides):
        [table] = hyperparameters(plan(*overrides), Catalog())
        return {line.labels[0]: line.cells[0].text for line in table.lines}

    found = rows("method=[ppo,inda]", "augmentation=crop")
    assert (found["PPO num envs (PPO)"], found["PPO num envs (InDA)"], found["DA lr"]) == ("64", "32", "1e-4")
    found = rows("method=drq", "game=[cheetah_run,cartpole_swingup]")
    assert (found["SAC action repeat (on Cheetah run)"], found["SAC batch"]) == ("4", "512")
