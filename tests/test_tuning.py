import json
import math
import os
import signal
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from support import ROOT, cli, invent_scores, logs, start, tiny_sweep, until, write

from harness import InputError, load_sweep
from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.simulator import level_range
from harness.errors import StageError
from harness.execute.local import Order, retry_failed
from harness.plan.runs import plan_runs
from harness.store import Store
from harness.tune.file import load_study
from harness.tune.sampling import should_prune
from harness.tune.search import Search
from harness.tune.trial import Trial

BASE = "grid: {game: [heist, maze], method: inda, augmentation: crop}\n"
RANGE = BASE + "search: {da.lr: {low: 1e-6, high: 1, log: true}}\n"


def in_the_journal(store):
    [journal] = store.root.glob("studies/*/journal.log")
    return optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend(str(journal))))


def finish(search, store, ppo=2.0):
    """Drive a study with made-up scores that peak at a learning rate of 1e-4."""

    def score(run, split, position):
        lr = run.stages[-1].spec.method.settings.get("lr")
        return ppo if lr is None else 8 - abs(math.log10(lr) + 4)

    while search.tasks(store):
        running = [trial for trial in search.trials(store) if trial.state == "running"]
        invent_scores(search.baseline + search.runs(running[0]), store, score)
    return search.trials(store)


def test_the_shipped_grids_are_the_papers_and_share_their_teachers():
    assert (load_study("tune-da").trials, load_study("tune-exda").trials) == (15, 9)
    study = load_study("tune-exda")
    teachers = {run.stages[0].name for n in range(9) for run in study.runs(study.grid_point(n))}
    assert teachers == {run.stages[0].name for run in study.baseline()}


def test_tuning_sees_no_seed_or_level_of_the_final_tables():
    study = load_study("tune-da")
    [final] = plan_runs(load_sweep(write("grid: {game: heist}")))
    used = [level_range(worlds.world(**vars(measurement.stage.spec.world))) for measurement in final.finals]
    for run in study.runs(study.corner) + study.baseline():
        for spec in (run.stages[0].spec, run.finals[0].stage.spec):
            assert run.seed >= 1000 and level_range(worlds.world(**vars(spec.world))).start >= max(
                r.stop for r in used
            )


def test_tpe_homes_in_and_a_trials_value_is_its_ratio_to_ppo(store):
    trials = finish(Search(load_study(write(RANGE + "trials: 30\nparallel: 2"))), store)
    misses = [abs(math.log10(trial.params["da.lr"]) + 4) for trial in trials]
    assert [trial.values for trial in trials] == [[pytest.approx((8 - miss) / 2)] for miss in misses]
    assert len(set(misses)) == 30 and min(misses) < 0.2 and sum(misses[-10:]) / 10 < sum(misses[:7]) / 7
    assert in_the_journal(store).best_value == max(trial.values[-1] for trial in trials)


def test_pruning_stops_lagging_trials_early(store):
    search = Search(load_study(write(RANGE + "sampler: random\ntrials: 14\nparallel: 1\nprune: [20%, 50%]")))
    trials = finish(search, store)
    pruned = [trial for trial in trials if trial.state == "pruned"]
    assert pruned and all(len(trial.values) < 3 for trial in pruned)
    assert max(trials, key=lambda trial: trial.values[-1]).state == "complete"
    assert search.runs(type(trials[0])(0, trials[0].params))[0].finals[0].positions == (611 * 8192,)


def test_the_budget_is_a_total_and_a_damaged_journal_is_mended(store):
    path = write(RANGE + "sampler: random\ntrials: 3")
    first = finish(Search(load_study(path)), store)
    assert finish(Search(load_study(path)), store) == first
    [journal] = store.root.glob("studies/*/journal.log")
    journal.write_bytes(journal.read_bytes().replace(b"\n", b"", 1)[:-20])
    Path(f"{journal}.lock").symlink_to(journal)
    more = finish(Search(load_study(path, ["trials=5"])), store)
    assert more[:3] == first and len(more) == 5
    assert sorted(trial.value for trial in in_the_journal(store).trials) == sorted(
        trial.values[-1] for trial in more
    )


def test_a_failed_baseline_stops_the_study_until_it_is_asked_for_again(store):
    search = Search(load_study(write(RANGE)))
    folder = store.stage(search.baseline[0].stages[0].name)
    with folder.claim():
        folder.record_crash("out of memory", final=True)
    with pytest.raises(StageError, match="baseline failed: out of memory"):
        search.tasks(store)
    retry_failed(Order(search, search.study.sweep, search.baseline, study="again"), store)
    assert search.tasks(store)


def test_a_baseline_at_zero_gives_no_silent_ratio(store):
    with pytest.raises(StageError, match=r"PPO scores 0\.00 ± 0\.00 on Heist"):
        finish(Search(load_study(write(RANGE))), store, ppo=0.0)


def drive(text, store, score):
    search = Search(load_study(write(text)))
    while search.tasks(store):
        running = [trial for trial in search.trials(store) if trial.state == "running"]
        invent_scores(
            search.baseline + search.runs(running[0]),
            store,
            lambda run, split, position: score(run, position),
        )
    return search


def test_a_baseline_that_is_noise_does_not_pick_the_winner(store):
    """The second setting halves PPO's score on two games, and wins on Fruitbot, where PPO has 0.01 ± 1."""

    def score(run, position):
        if run.game == "fruitbot":
            return (
                run.seed - 1000.99 if run.method == "ppo" else 1.0 if run.settings.startswith("da") else 0.02
            )
        return 4.0 if run.settings.startswith("da") else 8.0

    search = drive(
        BASE.replace("maze", "maze, fruitbot") + "search: {da.lr: [1e-4, 1e-3]}\nsampler: grid", store, score
    )
    assert [trial.values for trial in search.trials(store)] == [[1], [0.5]]
    stored = search.folder(store) / "trials.json"  # as release 0.1 had it
    stored.write_text(stored.read_text().replace("0.5", "33.67"))
    assert "PPO scores 0.01 ± 1.00 on Fruitbot" in cli("tune", "sweep.yaml")
    assert (
        "da.lr: 0.0001" in Path("tuning/sweep/best.yaml").read_text()
        and in_the_journal(store).best_value == 1
    )


@pytest.mark.parametrize(
    ("more", "value"),
    [
        ("", 6 / 2),
        ("baseline: drac", 6 / 4),
        ("baseline: ppo ppo.lr=1e-5", 6),
        ("normalise: none", 6),
        ("normalise: benchmark", 1 / 5),
    ],
)
def test_a_study_has_one_denominator_and_can_name_it(more, value, store):
    text = BASE.replace("[heist, maze]", "maze, ppo.lr: [5e-4, 1e-5]") + "search: {da.lr: [1e-3]}\n"
    scores = {"inda": 6.0, "drac": 4.0, "ppo": 2.0}
    search = drive(
        text + more,
        store,
        lambda run, _: 1.0 if run.method == "ppo" and "ppo.lr" in run.settings else scores[run.method],
    )
    assert search.trials(store)[0].values == [pytest.approx(value)]


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("da.interval: [1, 2, 3, 4]", [1, 2, 3, 4]),
        ("da.interval: {low: 2, high: 12, step: 3}", [2, 5, 8, 11]),
        ("da.lr: {low: 0.1, high: 0.7, step: 0.1}", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
    ],
)
def test_no_point_is_tried_twice(sampler, axis, values, store):
    trials = finish(
        Search(load_study(write(BASE + f"search: {{{axis}}}\nsampler: {sampler}\ntrials: 9"))), store
    )
    assert sorted(value for trial in trials for value in trial.params.values()) == values


def test_a_trial_is_pruned_by_its_latest_rung_and_not_its_best():
    done = [Trial(number, {}, "complete", [1.0, 2.0 + number, 9.0]) for number in range(3)]
    assert should_prune(done, Trial(3, {}, values=[8.0, 2.9])) and not should_prune(
        done, Trial(3, {}, values=[1.0, 3.0])
    )
    assert not should_prune(done[:2], Trial(3, {}, values=[0.0]))


def test_a_study_of_the_first_release_keeps_its_identity():
    assert [load_study(name).identity for name in ("tune-da", "tune-da-lr")] == [
        "6e184942912a",
        "42c1c404d08a",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search: {da.lr: {low: 1e-5, high: 1, log: true, step: 0.1}}", "linear scale"),
        ("search: {da.lrr: [1, 2]}", "sweep.yaml:2: .*did you mean 'da.lr'"),
        ("search: {da.lr: {low: 1, high: 1e-3}}", "low below high"),
        ("search: {da.lr: {low: 1e-5}}", "high"),
        ("search: {exda.lr: [1e-3, 1e-4]}", "no method of this study uses exda.lr"),
        ("search: {da.lr: {low: 1e-5, high: 1}}\nsampler: grid", "needs a list"),
        ("search: {da.lr: [1, 2]}\nprune: [5M]", "percentages"),
        ("search: {da.lr: [1, 2]}\nsampler: bayes", "sweep.yaml:3"),
        ("search: {seed: [1, 2]}", "belongs in the grid"),
    ],
)
def test_a_faulty_study_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        load_study(write(BASE + text))


def test_a_real_study_outlives_a_kill_and_failing_trials_and_feeds_a_sweep():
    search = "search: {faulty.fault: [none, nan, error], ppo.lr: [1e-4, 1e-3]}\nsampler: grid\n"
    study = tiny_sweep(
        "method=faulty", "seed=7", name="study.yaml", extra=f"plugins: {ROOT}/tests/faults.py\n{search}"
    )
    process = start("tune", study, start_new_session=True)
    until(lambda: "reached" in logs(Store()))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    said = cli("tune", study)
    states = [
        trial.state.name
        for trial in sorted(in_the_journal(Store()).trials, key=lambda t: t.user_attrs["trial"])
    ]
    assert states == ["COMPLETE"] * 2 + ["FAIL"] * 4 and "loss became nan" in said
    assert json.loads(cli("status", study, "--json"))["done"] == 2
    assert all(
        Path("tuning/study", name).stat().st_size for name in ("trials.tex", "trials.csv", "trials.pdf")
    )
    sweep = write(f"include: tuning/study/best.yaml\nplugins: {ROOT}/tests/faults.py\ngrid: {{game: maze}}")
    assert (
        plan_runs(load_sweep(sweep))[0].stages[0].spec.ppo.lr == in_the_journal(Store()).best_params["ppo.lr"]
    )
