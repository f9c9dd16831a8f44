"""A speed-up that fails costs a stage some speed, and nothing else."""

from types import SimpleNamespace

import pytest
import torch
from support import ROOT, TINY, carry_out, cli, identical, logs, plan, status, tiny_sweep, weights
from test_fast_path import replace_inductor
from test_graphs import simulated_capture

from harness.execute import runner
from harness.learn.runtime import graphs
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.speedups import COMPILE, GRAPHS
from harness.store import Store, files


def no_compiler(graph, inputs):
    raise RuntimeError("Failed to find C compiler")


def no_capture(function, pool):
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("compiler", "capture", "left", "cause"),
    [(no_compiler, simulated_capture, {GRAPHS}, "C compiler"), ("eager", no_capture, set(), "not permitted")],
)
def test_stages_go_on_along_a_slower_path_and_say_so_once(
    compiler, capture, left, cause, store, backend, monkeypatch, capsys
):
    runs, other, fast = plan(*TINY, "seed=[0,1]"), Store("other"), Backend(plain=True)
    fast.speedups, simulated_capture.count = frozenset([COMPILE, GRAPHS]), 0
    other.create(), torch._dynamo.reset(), runner._say_once.cache_clear()
    replace_inductor(monkeypatch, backend=compiler)
    monkeypatch.setattr(graphs, "capture", capture)
    monkeypatch.setattr(Backend, "path", property(lambda backend: sorted(backend.speedups)))
    carry_out(runs, store, fast), carry_out(runs, other, backend)
    assert capsys.readouterr().err.count("going on more slowly") == 1 and cause in logs(store)
    for run in runs:
        records = files.read_lines(store.stage(run.stages[0].name).path / "provenance.jsonl")
        assert [set(record["path"]) for record in records] == [{COMPILE, GRAPHS}, left]
        assert identical(weights(run, store), weights(run, other))


def test_a_stop_reaches_a_stage_that_has_slowed_down():
    slower = (backend := Backend()).without(GRAPHS)
    backend.stop()
    assert slower.stopping


def test_the_cause_of_a_failed_capture_is_not_hidden_by_ending_it(monkeypatch):
    def refuse():
        raise RuntimeError("operation failed due to a previous error during capture")

    graph = SimpleNamespace(capture_begin=lambda *pool, **mode: None, capture_end=refuse)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch, "zeros", lambda *size, device: None)
    for name in ("_cuda_clearCublasWorkspaces", "_cuda_endAllocateToPool"):
        monkeypatch.setattr(torch._C, name, lambda *arguments: None, raising=False)
    with pytest.raises(ZeroDivisionError):
        graphs.capture(lambda: 1 / 0, pool=(0, 1))


def test_a_kernel_that_spoils_the_device_is_left_out_by_the_next_worker(store):
    sweep = tiny_sweep("method=bad_kernel", extra=f"plugins: [{ROOT}/tests/faults.py]")
    assert cli("run", sweep).count("without the Triton kernels") == 1
    assert status(sweep)["done"] == 1 and "attempt 1 failed" not in logs(store)
