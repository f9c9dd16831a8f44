"""The order of tasks on a cluster, and the wall time that `plan` gives."""

import json

from hypothesis import given
from hypothesis import strategies as st
from support import cli, plan

from harness.plan import costs
from harness.plan.runs import plan_runs
from harness.plan.schedule import longest_first, simulate
from harness.plan.tasks import Survey
from harness.stages.specs import H100
from harness.store import Store
from harness.sweep.file import load_sweep


def test_by_hand(store):
    """PPO takes 100 s and forks at 80%. ExDA then takes 50, DrAC 120 on its own, and evaluations nothing."""
    sweep = ("method=[drac,ppo,exda]", "augmentation=crop", f"steps={16384 * 100}")
    tasks = Survey(plan(*sweep), store).tasks

    def seconds(task):
        stage = task.stage
        if stage.is_evaluation or stage.spec.distils:
            return 0 if stage.is_evaluation else 50
        return {"ppo": 100, "drac": 120}[stage.spec.method.name]

    assert [took for took in map(seconds, longest_first(tasks, seconds)) if took] == [100, 120, 50]
    assert [simulate(tasks, seconds, slots).wall for slots in (1, 2, 3)] == [270, 150, 130]


TASKS = Survey(plan_runs(load_sweep("paper-main", ["game=heist", "seed=0"])), Store("/nonexistent")).tasks


@given(st.randoms(use_true_random=True), st.integers(1, 40))
def test_a_schedule_lies_between_its_bounds_and_their_sum(rng, slots):
    found = simulate(TASKS, {task: rng.uniform(1, 100) for task in TASKS}.get, slots)
    bounds = found.shared_evenly, found.longest_chain
    assert max(bounds) - 1e-6 <= found.wall <= sum(bounds) + 1e-6


def test_the_paper_on_64_gpus_ends_within_15_percent_of_its_bound(store):
    tasks = Survey(plan_runs(load_sweep("paper")), store).tasks
    found = simulate(tasks, lambda task: 4 * costs.task_seconds(task, H100), 4 * 64)
    print(found)
    assert found.wall < 1.15 * max(found.shared_evenly, found.longest_chain)
    hours = json.loads(cli("plan", "paper", "--jobs", 64, "--json"))["wall_hours"]["one H100"]
    assert abs(3600 * hours - found.wall) < 1
