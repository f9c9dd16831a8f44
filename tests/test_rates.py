"""Estimates of time from the rates that a store has measured."""

import json
from types import SimpleNamespace

import pytest
from support import cli, plan, tiny_sweep, write

from harness.execute import pool
from harness.execute.messages import Greeting, Outcome, Reply
from harness.execute.status import survey_status
from harness.plan import rates
from harness.plan.summary import summarise
from harness.plan.tasks import Survey

CARD = "one made-up card"
ROUND = ("steps=1638400", "eval.splits=train", "eval.episodes=1", "augmentation=crop")  # 100 rollouts


def measure(store, steps_per_second, *overrides, runs=1):
    [run] = plan(*ROUND, "seed=9", *overrides)
    store.stage(run.stages[0].name).path.mkdir(exist_ok=True)
    run.stages[0].save(store)
    rates.record_rate(store, CARD, run.stages[0], 100 * steps_per_second, 100, runs)


def seconds(store, *overrides):
    return 3600 * summarise(plan(*ROUND, *overrides), store).hours[CARD]


def test_plan_uses_each_methods_own_rate_and_counts_a_shared_device_once(store):
    measure(store, 1000, runs=4), measure(store, 100, "method=drac")
    assert seconds(store) == pytest.approx(1638400 / 4000, rel=0.01)
    assert seconds(store, "method=[ppo,drac]") == pytest.approx(1638400 / 4000 + 1638400 / 100, rel=0.01)
    assert seconds(store, "ppo.epochs=6") > 1.3 * seconds(store)
    assert seconds(store) < seconds(store, "method=rad", "ppo.epochs=30")
    assert "this store's rates" in next(line for line in cli("plan", "demo").splitlines() if CARD in line)


def test_new_rates_replace_old_ones_and_miniatures_give_none(store):
    rates.record_rate(store, CARD, plan()[0].stages[0], 10, 1.0, 1)
    assert not summarise(plan(), store).measured_devices
    for rate in (10, *[2000] * rates.SAMPLES_KEPT):
        measure(store, rate)
    assert seconds(store) == pytest.approx(1638400 / 2000, rel=0.01)


def test_the_time_left_weighs_waiting_work_by_its_own_rate(store):
    measure(store, 1000), measure(store, 100, "method=drac")
    runs = plan(*ROUND, "method=[ppo,drac]")
    with (folder := store.stage(runs[0].stages[0].name)).claim():
        folder.report_progress(638_400, 1000, CARD)
        assert survey_status(runs, store).seconds_left == pytest.approx(1000 + 16384, rel=0.01)


def test_a_task_is_charged_its_share_of_the_device(store, monkeypatch):
    """The first runs alone for 20 s and beside the second for 40 s."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(pool, "time", clock)
    connection = SimpleNamespace(poll=lambda _: True, recv=lambda: Greeting(1, 80 << 30, CARD))
    worker = SimpleNamespace(tasks={}, is_dismissed=False, send=lambda task: None, connection=connection)
    monkeypatch.setattr(pool, "Worker", lambda *arguments: worker)
    machine = pool.Pool(store, 2, False)
    first, second = (
        task for task in Survey(plan("seed=[0,1]"), store).tasks if task.stage.spec.kind == "ppo"
    )
    machine.start(first, set())
    clock.monotonic = lambda: 20
    machine.start(second, set())
    clock.monotonic = lambda: 60
    machine.finish(worker, Reply(first.stage.name, Outcome.DONE, timed=(1000, 60.0)))
    [sample] = json.loads((store.root / "rates.json").read_text())[CARD]["ppo ppo"]
    assert sample["device_seconds"] == pytest.approx(20 + 40 / 2)


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_real_run_predicts_the_next(store):
    slow = """
        import time
        from harness import Method
        from harness import register

        @register("slow")
        class Slow(Method):
            augments = False

            def before_update(self):
                time.sleep(3)
    """
    sweep = tiny_sweep("method=slow", "steps=80", extra=f"plugins: [{write(slow, 'slow.py')}]")
    cli("run", sweep)
    facts = json.loads(cli("plan", sweep, "seed=1", "--json"))
    [device] = facts["measured_devices"]
    assert 3600 * facts["hours"][device] >= 5 * 3  # the seconds that its five updates sleep
