"""The GPU path's compiling, memory, precision and engine, as far as a CPU can check them."""

import math
import re
import weakref
from functools import partial

import numpy as np
import pytest
import torch
from support import TINY, carry_out, impala, plan, weights
from torch._dynamo.testing import CompileCounter
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from harness import Rng
from harness.benchmarks import GAMES
from harness.benchmarks.base import WorldSpec
from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.simulator import Procgen
from harness.execute import runner
from harness.learn.ppo.player import Player
from harness.learn.runtime import graphs
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.speedups import COMPILE, GRAPHS
from harness.plan.costs import memory_bytes
from harness.plan.tasks import Survey
from harness.store import Store


def replace_inductor(monkeypatch, **chosen):
    real = partial(torch.compile, **chosen)
    monkeypatch.setattr(torch, "compile", lambda function, options=None, **others: real(function, **others))


@pytest.fixture
def compiling(monkeypatch):
    """A backend that compiles as on a GPU, and never gets as far as capturing."""
    monkeypatch.setattr(graphs, "WARM_UP_CALLS", math.inf)
    backend = Backend(plain=True)
    backend.speedups = frozenset([COMPILE, GRAPHS])
    return backend


def test_the_compiled_network_survives_two_backward_passes(store, backend, compiling, monkeypatch):
    replace_inductor(monkeypatch, backend="aot_eager", fullgraph=True)
    other = Store("other")
    other.create()
    [run] = plan(*TINY, "method=drac_pagrad", "augmentation=color_jitter", "steps=16", "ppo.lr=1e-6")
    carry_out([run], store, backend), carry_out([run], other, compiling)
    torch.testing.assert_close(weights(run, store), weights(run, other), atol=5e-6, rtol=0)


def test_the_compiler_is_held_to_one_order_of_sums_in_every_graph(compiling, monkeypatch):
    """It may choose no kernel by timing, and is given no sum that a GPU would make atomic."""
    from torch._inductor import compile_fx as inductor

    def note(graph, *arguments, **options):
        operations.update(str(node.target) for node in graph.graph.nodes)
        held.append(getattr(torch._inductor.config, "deterministic", torch.__version__ < "2.11"))
        return make_boxed_func(graph)

    operations, held = set(), []
    monkeypatch.setattr(inductor, "compile_fx", partial(inductor.compile_fx, inner_compile=note))
    monkeypatch.setattr(torch._functorch.config, "enable_autograd_cache", False)
    net = impala(compiling)
    learn = compiling.graphed(lambda frames: net.packed(frames).sum().backward())
    for count in (2, 3):
        learn(torch.zeros((count, 64, 64, 3), dtype=torch.uint8))
    assert held == [True] * 4 and "aten.convolution_backward.default" in operations
    assert not [name for name in operations if re.search("scatter_(add|reduce)|index_(add|put)", name)]


def test_a_second_run_in_a_process_compiles_nothing(store, compiling, monkeypatch):
    replace_inductor(monkeypatch, backend=(counter := CompileCounter()))
    first, second = plan(*TINY, "method=drac", "augmentation=crop", "steps=16", "seed=[0, 1]")
    carry_out([first], store, compiling)
    compiled = counter.frame_count
    carry_out([second], store, compiling)
    assert counter.frame_count == compiled > 0


def test_a_hook_that_is_not_captured_compiles_nothing(store, compiling, monkeypatch):
    """It holds no lock, and the compiler's wait for the whole device would spoil a neighbour's capture."""
    replace_inductor(monkeypatch, backend=(counter := CompileCounter()))
    [run] = plan(*TINY, "method=drac", "augmentation=crop")
    learner = runner.build(run.stages[0], store, compiling)
    learner.advance(run.segments[0].end)
    compiled, method = counter.frame_count, learner.agent
    for count in (1, 3, 5):
        method.net.packed(
            method.augment(method.context.frames[:count], Rng.seeded(0, count))
        ).sum().backward()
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
def test_a_gpu_is_budgeted_for_the_activations_of_warming_up_and_of_the_graph(method, store):
    backend = Backend(plain=True)
    backend.dtype = torch.bfloat16
    [run] = plan(f"method={method}", "augmentation=crop")
    learner = runner.build(run.stages[0], store, backend)
    few, more = PeakMemory(), PeakMemory()
    for count, memory in ((16, few), (32, more)):
        with memory:
            learner.learn(torch.arange(count), torch.zeros(count, 5))
    for minibatch in (2048, 8192):
        runs = plan(f"method={method}", "augmentation=crop", f"ppo.minibatches={16_384 // minibatch}")
        needed = 2 * minibatch * (more.peak - few.peak) / 16 + learner.frames.numel()
        assert needed < memory_bytes(Survey(runs, store).tasks[0], on_gpu=True) < 1.5 * needed


def test_bfloat16_agrees_with_float32(backend):
    low, frames = Backend(plain=True), torch.randint(0, 256, (2, 64, 64, 3), dtype=torch.uint8)
    low.dtype = torch.bfloat16
    exact, rough = impala(backend)(frames), impala(low)(frames)
    assert rough.value.dtype == torch.float32
    assert 0 < (exact.features - rough.features).norm() < 0.03 * exact.features.norm()


@pytest.mark.parametrize("game", ["heist", "dodgeball"])
def test_a_threaded_engine_that_draws_for_the_player_plays_as_a_plain_one(game, backend, monkeypatch):
    monkeypatch.setattr(Backend, "engine_threads", 4)
    world, spec = worlds.world(game, "easybg", "test_bg"), WorldSpec(game, "easybg", "test_bg", 0, 200)
    player = Player(
        lambda frames: frames.view(len(frames), -1, 16).float().mean(1) / 50, GAMES[game], 6, backend
    )
    envs, plain = player.enter(spec, 6, 0), Procgen(world, 6, 0)
    for kept in ([0, 1, 2, 3, 4, 5], [1, 4, 5]):  # the second is drawn in the same memory
        frames = torch.empty((150, 6, 64, 64, 3), dtype=torch.uint8)
        envs.keep(kept), plain.keep(kept)
        played = player.play(frames[:, : len(kept)], np.random.default_rng(0))
        for row, outputs, actions in zip(frames.numpy(), played.outputs, played.actions, strict=True):
            assert (row[: len(kept)] == plain.frames).all()
            assert np.allclose(outputs, plain.frames.reshape(len(kept), -1, 16).mean(1) / 50)
            plain.step(actions)
