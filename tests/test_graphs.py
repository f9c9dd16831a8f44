"""Capturing and replaying, with a stand-in for CUDA's graphs."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import ROOT, carry_out, identical, tiny_sweep, weights
from test_resuming import CASES, quick_run
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from harness.learn.runtime import graphs
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.speedups import GRAPHS
from harness.plan.runs import plan_runs
from harness.store import Store
from harness.sweep.file import load_sweep

aten = torch.ops.aten
NEEDS_THE_HOST = {
    aten._local_scalar_dense.default,
    aten.nonzero.default,
    aten.lift_fresh.default,
    aten.is_nonzero.default,
}


class Recorder(TorchDispatchMode):
    """Stands in for CUDA's capture. A replay repeats the very operations on the very tensors, with no Python
    in between, and capturing leaves no trace on the tensors that existed before."""

    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation not in NEEDS_THE_HOST, operation
        named = dict(zip((argument.name for argument in operation._schema.arguments), args, strict=False)) | (
            kwargs or {}
        )
        for argument in operation._schema.arguments:
            if argument.alias_info and argument.alias_info.is_write:
                for tensor in tree_leaves(named.get(argument.name)):
                    storage = tensor.untyped_storage()
                    self.before.setdefault(storage.data_ptr(), (storage, storage.clone()))
        self.calls.append((operation, args, kwargs or {}, result := operation(*args, **kwargs or {})))
        return result


def simulated_capture(function, pool):
    with Recorder() as recorder:
        output = function()
    for storage, kept in recorder.before.values():
        storage.copy_(kept)
    simulated_capture.count += 1

    def replay():
        with torch.no_grad():
            for operation, args, kwargs, recorded in recorder.calls:
                for old, new in zip(
                    tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True
                ):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.data.untyped_storage().copy_(new.untyped_storage())

    return SimpleNamespace(replay=replay, pool=lambda: pool), output


def test_the_branches_of_a_function_share_a_pool_that_some_graph_still_holds(monkeypatch):
    class Graph:
        def __init__(self, pool):
            self.pool, self.replay = lambda: pool, lambda: None

    def capture(function, pool):
        assert {graph.pool() for graph in living} == ({pool} if pool else set())
        living.add(graph := Graph(pool or object()))
        fresh.append(pool is None)
        return graph, function()

    living, fresh, rng = weakref.WeakSet(), [], np.random.default_rng(0)
    monkeypatch.setattr(graphs, "capture", capture)
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 3)
    graphed = graphs.Graphed(torch.neg, lambda: rng.integers(5), lambda: None)
    for _ in range(500):
        graphed(torch.ones(1))
    assert fresh.count(True) > 1 and fresh.count(False) > 1


def captures_that_change_nothing(run, monkeypatch, plugins=()):
    """Fails if a captured function reads a value on the host, or leans on Python state that changes."""
    straight, replayed = Store("straight"), Store("replayed")
    for store in (straight, replayed):
        store.create()
        for plugin in plugins:
            plugin.sources.keep_in(store)
    plain, capturing = Backend(plain=True), Backend(plain=True)
    capturing.speedups, simulated_capture.count = frozenset([GRAPHS]), 0
    monkeypatch.setattr(graphs, "capture", simulated_capture)
    monkeypatch.setattr(graphs, "WARM_UP_CALLS", 1)
    carry_out([run], straight, plain)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    carry_out([run], replayed, capturing)
    assert identical(weights(run, straight), weights(run, replayed))
    return simulated_capture.count


@pytest.mark.parametrize("case", [case for case in CASES if not case.startswith(("exda_", "dodgeball"))])
def test_replaying_captured_work_equals_running_it(case, monkeypatch):
    assert captures_that_change_nothing(quick_run(case), monkeypatch) >= 2


@pytest.mark.parametrize(
    ("method", "captures"),
    [("by_global", 0), ("by_step", 0), ("drac_by_step", 0), ("naming_the_step", 3 + 3), ("in_place", 1 + 1)],
)
def test_a_plugin_is_captured_only_if_it_asks_and_then_follows_what_it_names(method, captures, monkeypatch):
    """There are three rollouts, each with acting and an update."""
    extra = f"plugins: [{ROOT / 'tests' / 'schedules.py'}]"
    sweep = load_sweep(
        tiny_sweep(
            f"method={method}",
            "augmentation=crop",
            "steps=48",
            "ppo.minibatches=4",
            "ppo.encoder=impala",
            extra=extra,
        )
    )
    [run], plugins = plan_runs(sweep), sweep.catalog.plugins.values()
    assert captures_that_change_nothing(run, monkeypatch, plugins) == captures


def test_a_plugins_augmentation_keeps_a_built_in_method_uncaptured(monkeypatch):
    extra = f"plugins: [{ROOT / 'tests' / 'schedules.py'}]"
    sweep = load_sweep(tiny_sweep("method=drac", "augmentation=dim", extra=extra))
    assert captures_that_change_nothing(*plan_runs(sweep), monkeypatch, sweep.catalog.plugins.values()) == 0
