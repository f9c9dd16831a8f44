"""The GPU path, as far as a CPU can check it."""

import re
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import ROOT, TINY, carry_out, identical, plan, tiny_sweep, weights
from test_resuming import CASES
from torch._dynamo.testing import CompileCounter
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from harness import games
from harness.envs.procgen import Procgen
from harness.learn import graphs, runner
from harness.learn.backend import Backend
from harness.learn.impala import Impala
from harness.learn.player import Player
from harness.learn.watching import Watched, Watcher
from harness.plan.costs import memory_bytes
from harness.plan.runs import plan_runs
from harness.plan.tasks import Survey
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

    pool = pool or object()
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
    graphed = graphs.Graphed(torch.neg, lambda: rng.integers(5), lambda: None, torch.device("cpu"))
    for _ in range(500):
        graphed(torch.ones(1))
    assert fresh.count(True) > 1 and fresh.count(False) > 1


def captures_that_change_nothing(run, monkeypatch, plugins=()):
    """Fails if a captured function reads a value on the host, or leans on Python state that changes."""
    straight, replayed = Store("straight"), Store("replayed")
    for store in (straight, replayed):
        store.create()
        for plugin in plugins:
            store.keep_plugin(plugin.digest, plugin.source)
    plain, capturing = Backend(plain=True), Backend(plain=True)
    capturing.captures, capturing.compiled, simulated_capture.count = True, lambda function: function, 0
    monkeypatch.setattr(graphs, "capture", simulated_capture)
    monkeypatch.setattr(graphs, "WARM_UP_CALLS", 1)
    carry_out([run], straight, plain)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    carry_out([run], replayed, capturing)
    assert identical(weights(run, straight), weights(run, replayed))
    return simulated_capture.count


@pytest.mark.parametrize("case", [case for case in CASES if not case.startswith(("exda_", "dodgeball"))])
def test_replaying_captured_work_equals_running_it(case, monkeypatch):
    assert captures_that_change_nothing(*plan(*CASES[case]), monkeypatch) >= 2


@pytest.mark.parametrize(
    ("method", "updates"),
    [
        *((f"by_{name}", 3) for name in ("step", "return", "number", "new_tensor", "object")),
        *(("by_assigning", 0), ("by_turns", 0), ("in_place", 1)),
    ],
)
def test_a_schedule_is_not_frozen_by_capture_and_is_captured_no_more_than_it_must(
    method, updates, monkeypatch
):
    """There are three rollouts. Acting uses no schedule, so it is captured once."""
    extra = f"plugins: [{ROOT / 'tests' / 'schedules.py'}]"
    sweep = load_sweep(tiny_sweep(f"method={method}", "steps=48", "ppo.minibatches=4", extra=extra))
    [run], plugins = plan_runs(sweep), sweep.catalog.plugins.values()
    assert captures_that_change_nothing(run, monkeypatch, plugins) == 1 + updates


def test_a_tensor_on_the_host_is_watched_by_value_and_one_on_the_device_by_address():
    owner, watchers = Watched(), [Watcher(torch.device(name)) for name in ("cpu", "cuda:0")]
    owner.weight = torch.tensor(1.0)
    for watcher in watchers:
        with watcher.watching():
            assert owner.weight == 1
    before = [watcher.state() for watcher in watchers]
    owner.weight.fill_(2)
    assert [watcher.state() == state for watcher, state in zip(watchers, before, strict=True)] == [
        True,
        False,
    ]


def replace_inductor(monkeypatch, **chosen):
    real = partial(torch.compile, **chosen)
    monkeypatch.setattr(torch, "compile", lambda function, options=None, **others: real(function, **others))


def compiling_backend():
    """Compiles as on a GPU, and captures nothing."""
    compiling = Backend(plain=True)
    compiling.captures, compiling.graphed = True, lambda function, branch=None: function
    return compiling


def test_the_compiled_network_survives_two_backward_passes(store, backend, monkeypatch):
    replace_inductor(monkeypatch, backend="aot_eager", fullgraph=True)
    compiling, other = compiling_backend(), Store("other")
    other.create()
    [run] = plan(*TINY, "method=drac_pagrad", "augmentation=color_jitter", "steps=16", "ppo.lr=1e-6")
    carry_out([run], store, backend), carry_out([run], other, compiling)
    torch.testing.assert_close(weights(run, store), weights(run, other), atol=5e-6, rtol=0)


def test_the_compiler_is_held_to_one_order_of_sums_in_every_graph(monkeypatch):
    """It may choose no kernel by timing, and is given no sum that a GPU would make atomic."""
    from torch._inductor import compile_fx as inductor

    def note(graph, *arguments, **options):
        operations.update(str(node.target) for node in graph.graph.nodes)
        held.append(torch._inductor.config.deterministic)
        return make_boxed_func(graph)

    operations, held = set(), []
    monkeypatch.setattr(inductor, "compile_fx", partial(inductor.compile_fx, inner_compile=note))
    monkeypatch.setattr(torch._functorch.config, "enable_autograd_cache", False)
    net = Impala(compiling_backend())
    for count in (2, 3):
        net.packed(torch.zeros((count, 64, 64, 3), dtype=torch.uint8)).sum().backward()
    assert held == [True] * 4 and "aten.convolution_backward.default" in operations
    assert not [name for name in operations if re.search("scatter_(add|reduce)|index_(add|put)", name)]


def test_a_second_run_in_a_process_compiles_nothing(store, monkeypatch):
    counter, compiling = CompileCounter(), compiling_backend()
    replace_inductor(monkeypatch, backend=counter)
    first, second = plan(*TINY, "method=drac", "augmentation=crop", "steps=16", "seed=[0, 1]")
    carry_out([first], store, compiling)
    compiled = counter.frame_count
    carry_out([second], store, compiling)
    assert counter.frame_count == compiled > 0


class PeakMemory(TorchDispatchMode):
    """Counts what operations return. A profiler would add scratch memory, which varies by processor."""

    def __init__(self):
        super().__init__()
        self.living, self.peak = weakref.WeakSet(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.living.update(leaf.untyped_storage() for leaf in tree_leaves(result) if torch.is_tensor(leaf))
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self.living))
        return result


@pytest.mark.parametrize("method", ["ppo", "rand_fm", "drac", "drac_pagrad"])
@pytest.mark.parametrize("minibatch", [2048, 8192])
def test_a_gpu_is_budgeted_for_the_activations_of_warming_up_and_of_the_graph(method, minibatch, store):
    backend = Backend(plain=True)
    backend.dtype = torch.bfloat16
    [run] = plan(f"method={method}", "augmentation=crop", f"ppo.minibatches={16_384 // minibatch}")
    learner = runner.build(run.stages[0], store, backend)
    few, more = PeakMemory(), PeakMemory()
    for count, memory in ((16, few), (32, more)):
        with memory:
            learner.learn(torch.arange(count), torch.zeros(count, 5))
    needed = 2 * minibatch * (more.peak - few.peak) / 16 + learner.frames.numel()
    assert needed < memory_bytes(Survey([run], store).tasks[0], on_gpu=True) < 1.5 * needed


def test_bfloat16_agrees_with_float32(backend):
    low, frames = Backend(plain=True), torch.randint(0, 256, (2, 64, 64, 3), dtype=torch.uint8)
    low.dtype = torch.bfloat16
    exact, rough = Impala(backend)(frames), Impala(low)(frames)
    assert rough.value.dtype == torch.float32
    assert 0 < (exact.features - rough.features).norm() < 0.03 * exact.features.norm()


@pytest.mark.parametrize("game", ["heist", "dodgeball"])
def test_a_threaded_engine_that_draws_for_the_player_plays_as_a_plain_one(game, backend, monkeypatch):
    monkeypatch.setattr(Backend, "engine_threads", 4)
    world = games.world(game, "easybg", "test_bg")
    player = Player(lambda frames: frames.view(len(frames), -1, 16).float().mean(1) / 50, 6, backend)
    envs, plain = player.enter(world, 6, 0), Procgen(world, 6, 0)
    for kept in ([0, 1, 2, 3, 4, 5], [1, 4, 5]):  # the second is drawn in the same memory
        frames = torch.empty((150, 6, 64, 64, 3), dtype=torch.uint8)
        envs.keep(kept), plain.keep(kept)
        played = player.play(frames[:, : len(kept)], np.random.default_rng(0))
        for row, outputs, actions in zip(frames.numpy(), played.outputs, played.actions, strict=True):
            assert (row[: len(kept)] == plain.frames).all()
            assert np.allclose(outputs, plain.frames.reshape(len(kept), -1, 16).mean(1) / 50)
            plain.step(actions)
