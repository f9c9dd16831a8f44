"""Stopped, forked and continued runs equal straight ones, bit for bit."""

import math

import pytest
import torch
from support import TINY, TINY_DQN, TINY_SAC, carry_out, identical, logs, plan, weights

from harness import METHODS
from harness.execute import runner
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import Backend, Interrupted
from harness.plan.tasks import Survey
from harness.report.rows import result_rows
from harness.store import Store

pytestmark = pytest.mark.usefixtures("short_episodes")
PROCGEN = (*TINY, "steps=112", "da.interval=3", "augmentation=random_color+crop", "exda.minibatches=2")
BASELINE = (*TINY_SAC, "steps=2200", "sac.first_updates=2", "sac.encoder=dqn", "sac.features=8")
ATARI = (*TINY_DQN, "steps=18", "dqn.warmup_agent_steps=9")
RAINBOW = (*ATARI, "dqn.encoder=der", "rainbow.hidden=8", "rainbow.target_period=4", "dqn.replay=11")
CASES = {
    **{method: (*PROCGEN, f"method={method}") for method in METHODS["procgen"]},
    "inda window": (*PROCGEN, "method=inda", "da.window=[16,96]"),
    "late start": (*PROCGEN, "method=ucb_inda", "start.steps=32", "start.method=drac"),
    "ppg": (*PROCGEN, "method=ppg", "ppg.interval=2", "ppg.epochs=1", "ppo.encoder=impoola"),
    "dodgeball": (*PROCGEN, "game=dodgeball", "ppo.rollout=40", "steps=240"),
    "drq": (*TINY_SAC, "steps=2200"),
    "sac_state": (*TINY_SAC, "method=sac_state"),
    "exda on sac": (*TINY_SAC, "steps=2200", "method=exda", "augmentation=random_conv"),
    "dqn": (*ATARI, "steps=15"),
    **{name: (*BASELINE, f"method={name}") for name in ("curl", "sac_ae", "svea", "drqv2")},
    "sada": (*BASELINE, "method=sada", "augmentation=geometric"),
    "der": (*RAINBOW, "method=der"),
    "otrainbow": (*RAINBOW, "method=otrainbow", "dqn.updates_per_step=2"),
}


def quick_run(case):
    """One case of each kind keeps its own encoder, and the others get a cheaper one."""
    keeps = case in ("ppo", "drac_pagrad", "inda", "exda", "rand_fm", "ppg", "drq", "dqn")
    cheaper = ("ppo.encoder=nature", "sac.encoder=dqn")
    return plan(*CASES[case], *(() if keeps else cheaper))[0]


def stopping_often(runs, store, monkeypatch, device="cpu", **options):
    """Stop after every iteration, and carry on in a new learner with another number of cores."""
    build, stops = runner.build, 0

    def build_one_that_stops(stage, store, backend):
        learner = build(stage, store, backend)
        advance, stride = learner.advance, 3 * getattr(learner, "repeat", 10**6)

        def advance_once(until):
            metrics = advance(min(until, learner.position + stride))
            backend.stop()
            return metrics

        learner.advance = advance_once
        return learner

    monkeypatch.setattr(runner, "build", build_one_that_stops)
    while True:
        try:
            with (backend := Backend(device, cores=1 + stops % 3)).own_stream():
                carry_out(runs, store, backend, **options)
            return stops
        except Interrupted:
            stops += 1


@pytest.mark.parametrize("case", CASES)
def test_every_method_resumes_bit_for_bit(case, store, monkeypatch):
    run, other = quick_run(case), Store("other")
    other.create()
    carry_out([run], store, Backend(cores=2), evaluate=case in METHODS["procgen"])
    assert stopping_often([run], other, monkeypatch) >= 2
    assert identical(weights(run, store), weights(run, other))
    for stage in run.stages:
        first, second = (
            [r | {"time": 0, "loss": 0} for r in s.stage(stage.name).metrics()] for s in (store, other)
        )
        assert first == second
    assert not list(other.root.glob("stages/*/checkpoint-*"))


@pytest.mark.parametrize(
    "overrides",
    [
        (*TINY, "method=rand_fm", "randfm.eval=[mc,clean]", "eval.splits=[train,distance]"),
        (*TINY, "method=rad", "augmentation=random_conv", "randnet.kernel=frozen"),
        (*TINY, "method=[drac,inda,exda]", "augmentation=random_conv+tilt", "random_conv.range=float"),
        (*TINY, "method=exda", "augmentation=erase", "mode=easybg-3", "eval.mode=easybg-12", "exda.frames=7"),
        (*TINY, "method=ucb_exda", "augmentation=black", "ucb.arms=crop", "ucb.gain=mean", "start.steps=16"),
        (*TINY, "method=inda", "augmentation=rotate", "ppo.num_envs=1", "ppo.rollout=7", "ppo.minibatches=7"),
        (*TINY_SAC, "steps=1000", "sac.encoder=[dqn,impala,dreamer,d4pg]", "augmentation=random_color+tilt"),
        (
            *TINY_SAC,
            "steps=1000",
            "method=exda",
            "exda.teacher_augmentation=crop",
            "augmentation=cutout_color",
        ),
        (*TINY_SAC, "steps=1000", "game=quadruped_walk", "method=sac_state"),
        (*TINY_DQN, "steps=26", "augmentation=erase+tilt+rotate"),
    ],
    ids=lambda overrides: " ".join(overrides[-3:]),
)
def test_unusual_settings_train_and_evaluate(overrides, store):
    runs = plan("eval.splits=train", *overrides)
    carry_out(runs, store, Backend(), evaluate=True)
    assert all(math.isfinite(row["score"]) for run in runs for row in result_rows(run, store))
    assert not Survey(runs, store).tasks


def test_the_number_of_cores_changes_nothing(store):
    [run], other = (
        plan(
            *TINY,
            "method=inda",
            "augmentation=crop",
            "ppo.num_envs=40",
            "ppo.rollout=2",
            "ppo.minibatches=1",
            "steps=160",
        ),
        Store("other"),
    )
    other.create()
    carry_out([run], store, Backend(cores=1)), carry_out([run], other, Backend(cores=5))
    assert identical(weights(run, store), weights(run, other))


def test_a_fork_carries_on_exactly(store, backend):
    """DrAC with weight 0 is PPO under another name, so the fork must arrive where straight PPO does."""
    straight, forked = plan(
        *TINY, "method=[ppo,drac]", "augmentation=crop", "drac.weight=0", "start.steps=32"
    )
    carry_out([straight, forked], store, backend)
    assert forked.stages[0] is straight.stages[0] and identical(
        weights(straight, store), weights(forked, store)
    )


def test_continuing_and_sharing_equal_working_alone(store, backend):
    settings, alone = (*TINY, "method=inda", "augmentation=crop", "da.interval=3"), Store("alone")
    alone.create()
    wanted = plan(*settings, "steps=128") + plan(*settings, "steps=128", "da.window=[0,112]")
    for steps in (64, 192):  # 64 lies in the middle of a distillation interval
        carry_out(plan(*settings, f"steps={steps}"), store, backend)
    carry_out(wanted, store, backend), carry_out(wanted[::-1], alone, backend)
    assert all(identical(weights(run, store), weights(run, alone)) for run in wanted)
    assert "starting from 64" in logs(store)


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_state_is_set_aside_and_redone(store, backend, damage):
    carry_out(short := plan(*TINY, "steps=80"), store, backend)
    [run], clean = plan(*TINY, "steps=96"), Store("clean")
    clean.create()
    path = store.stage(short[0].stages[0].name).file("state", 80)
    data = path.read_bytes()
    path.write_bytes(data[:1000] if damage == "cut" else data[:500_000] + bytes(8) + data[500_008:])
    carry_out([run], store, backend), carry_out([run], clean, backend)
    assert identical(weights(run, store), weights(run, clean))
    assert "was set aside" in logs(store) and "starting from 64" in logs(store)


def test_checkpoints_load_safely_and_say_where_they_came_from(store, backend):
    [run] = plan(*TINY_SAC)
    carry_out([run], store, backend)
    folder = store.stage(run.stages[0].name)
    state = torch.load(folder.file("state", 3000), weights_only=True)
    assert {path.name for path in folder.path.glob("*.chunk")} == {
        chunk["name"] for chunk in state["replay"]["chunks"]
    }
    assert identical(state["weights"], checkpoints.load_agent_at(folder, 3000)["weights"])
    provenance = (folder.path / "provenance.jsonl").read_text()
    assert all(
        word in provenance for word in ('"commit"', torch.__version__, '"device": "cpu"', "dm_control")
    )
