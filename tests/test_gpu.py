"""Whole runs on a real GPU."""

import pytest
import torch
from support import ROOT, carry_out, cli, identical, plan, tiny_sweep, weights
from test_resuming import CASES, stopping_often

import harness
from harness.execute import runner
from harness.learn.runtime.backend import Backend
from harness.plan.runs import plan_runs
from harness.store import Store, files

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors.values()])


@pytest.mark.parametrize("case", CASES)
def test_a_run_goes_the_way_of_the_plain_cpu_path_and_resumes_bit_for_bit(case, store, backend, monkeypatch):
    [run] = plan(*CASES[case], "ppo.lr=1e-5", "da.lr=1e-5", "sac.lr=1e-5", "exda.lr=1e-5")
    straight, stopped = Store("straight"), Store("stopped")
    straight.create(), stopped.create()
    carry_out([run], store, backend)
    with (gpu := Backend("cuda:0", 4)).own_stream():
        carry_out([run], straight, gpu, evaluate=True)
    # The last stage's own beginning, since a fresh student lies far from its teacher on either device.
    learner, last = runner.build(run.stages[-1], store, backend), run.stages[-1]
    is_fresh = not last.parent or getattr(last.spec, "reinit", False)
    first = flat(
        (learner if is_fresh else runner.build(run.stages[0], store, backend)).agent.net.state_dict()
    )
    theirs, ours = (flat(weights(run, where)) - first for where in (store, straight))
    assert (ours - theirs).abs().max() < 2e-3 and torch.cosine_similarity(ours, theirs, 0) > 0.7
    assert stopping_often([run], stopped, monkeypatch, "cuda:0") >= 2
    assert identical(weights(run, straight), weights(run, stopped))


def test_the_branches_of_a_graphed_function_share_memory_and_replay_in_any_order():
    gpu, arm, size = Backend("cuda:0"), 0, 2**26
    with gpu.own_stream():
        one, before = torch.ones(1, device=gpu.device), torch.cuda.memory_reserved()
        largest = gpu.graphed(lambda x: (x.expand(size) * arm).amax(), lambda: arm)
        found = []
        for arm in torch.randint(8, (100,), generator=torch.Generator().manual_seed(0)).tolist():
            found.append((arm, largest(one)))
        assert all(result.item() == wanted for wanted, result in found)
    assert torch.cuda.memory_reserved() - before < 3 * 4 * size  # warming up, and one pool


@pytest.mark.slow
def test_results_do_not_depend_on_the_neighbours():
    sizes = ("steps=32768", "ppo.num_envs=64", "ppo.rollout=64", "exda.frames=4096", "eval.episodes=20")
    sweep = tiny_sweep(
        *sizes, "ppo.encoder=impala", "method=[drac, inda, exda]", "augmentation=color_jitter", "seed=[0, 1]"
    )
    for count in (1, 6):
        cli("run", sweep, "--store", count, "--runs-per-device", count)
    assert cli("results", sweep, "--store", 1) == cli("results", sweep, "--store", 6)
    for run in plan_runs(harness.load_sweep(sweep)):
        assert identical(weights(run, Store("1")), weights(run, Store("6")))


@pytest.mark.slow
def test_a_failed_capture_costs_neither_the_stage_nor_its_neighbours_their_speed(store):
    """The plug-in reads a tensor on the host, and draws from torch's own generator."""
    sweep = tiny_sweep(
        "method=[reads_the_host, ppo]", "seed=[0, 1]", extra=f"plugins: [{ROOT}/tests/faults.py]"
    )
    printed = cli("run", sweep, "--runs-per-device", 2)
    assert printed.count("without CUDA graphs") == 1 and "capture_end" not in printed
    for run in plan_runs(harness.load_sweep(sweep)):
        *_, last = files.read_lines(store.stage(run.stages[0].name).path / "provenance.jsonl")
        assert ("graphs" in last["path"]) == (run.method == "ppo")
