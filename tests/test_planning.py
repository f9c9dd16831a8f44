import json
import subprocess
import sys

import pytest
from support import TINY, carry_out, cli, invent_scores, plan

from harness import load_sweep
from harness.plan.runs import plan_runs
from harness.plan.tasks import Survey


def stages(*overrides):
    [run] = plan(*overrides)
    return [(stage.name, segment.end) for stage, segment in zip(run.stages, run.segments, strict=True)]


def test_budgets_round_up_to_whole_rollouts():
    assert stages()[0][1] == 1526 * 16384
    assert stages("method=inda", "augmentation=crop")[0][1] == 3052 * 8192


def test_shared_beginnings_have_one_name():
    crop = "augmentation=crop"
    [(ppo, _)], [(inda, _)], [(ppo_32, _)] = stages(), stages("method=inda", crop), stages("ppo.num_envs=32")
    assert (
        stages("method=exda", crop)[0]
        == stages("method=drac", crop, "start.steps=20M")[0]
        == (ppo, 1221 * 16384)
    )
    assert stages("method=inda", crop, "da.window=[0,5M]")[0] == (inda, 611 * 8192)
    assert stages("method=exda_inda", crop)[0][0] == inda
    assert stages("method=inda", crop, "da.window=[20M,25M]")[0][0] == ppo_32 != ppo
    assert stages("method=inda", crop, "da.window=[0,0]") == stages("ppo.num_envs=32")
    assert stages("steps=50M")[0][0] == ppo


def test_only_settings_that_shape_a_stage_name_it():
    assert stages() == stages("da.lr=1", "crop.pad=3", "sac.batch=1", "eval.episodes=5", "ppo.lr=0.0005")
    inda = ("method=inda", "augmentation=crop")
    changes = (
        "seed=1",
        "da.lr=1",
        "crop.pad=3",
        "mode=easy",
        "levels.count=10",
        "ppo.reward_gamma=0.9",
        "game=maze",
    )
    assert len({stages(*inda, change)[0][0] for change in ("seed=0", *changes)}) == len(changes) + 1


def test_the_oracle_is_scored_on_its_own_backgrounds():
    [run] = plan("method=oracle")
    assert run.finals[0].stage is run.finals[1].stage and run.stages[0].spec.world.mode == "easybg-test"


@pytest.mark.parametrize(
    "later", [("method=exda", "exda.teacher=rad"), ("method=drac", "start.method=rad", "start.steps=20M")]
)
def test_a_frozen_kernel_rad_is_evaluated_alike_alone_and_at_the_start_of_another_run(later):
    common = ("augmentation=random_conv", "randnet.kernel=frozen", "eval.curves=train")
    [alone], [begun] = plan(*common, "method=rad"), plan(*common, *later)
    assert begun.curves[0].stage.name == alone.curves[0].stage.name
    assert begun.curves[0].stage.spec.policy == {"mode": "frozen"}


def test_the_paper_needs_the_counted_runs_and_steps():
    """Counted by hand: 2,305 runs and 37.31B steps. Figure 9 scores 5 ExDA runs a second way, and ExDrAC
    plays 5M steps where that count has 0.5M."""
    facts = json.loads(cli("plan", "paper", "--json"))["benchmarks"]
    assert facts["procgen"]["runs"] == 2305 + 5 and facts["dmc"]["runs"] == 45
    assert facts["procgen"]["env_steps"] == pytest.approx(37.31e9 + 30 * 4.5e6, rel=1e-3)
    assert json.loads(cli("plan", "paper-main", "--json"))["runs"] == 765


def test_a_later_sweep_needs_only_what_is_new(store, backend):
    def steps_left(*overrides):
        return sum(task.env_steps for task in Survey(plan(*TINY, "steps=160", *overrides), store).tasks)

    assert steps_left("method=[ppo,exda]", "augmentation=crop") == 160 + 16
    carry_out(plan(*TINY, "steps=160"), store, backend, evaluate=True)
    assert steps_left() == steps_left("eval.episodes=3") == 0
    assert steps_left("method=exda", "augmentation=crop") == 16
    assert steps_left("method=drac", "augmentation=crop", "start.steps=80%") == 32
    assert steps_left("steps=320") == 160
    assert steps_left("seed=[0,1]") == 160


@pytest.mark.parametrize("command", ["plan paper", "status paper", "results demo", "report demo"])
def test_looking_imports_neither_torch_nor_a_simulator(command, store):
    invent_scores(plan_runs(load_sweep("demo")), store, lambda *_: 1.0)
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", *command.split()],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "harness" in imported
    assert imported.isdisjoint({"torch", "gym3", "procgen", "dm_control", "mujoco", "ale_py"})
