"""What docs/architecture.md says about changing the package is true. Each test edits a copy of it."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, write

from harness import load_sweep
from harness.learn.registry import load_stage
from harness.plan.runs import plan_runs
from harness.stages.specs import H100

PINNED = json.loads((ROOT / "tests" / "data" / "stage-names.json").read_text())


@pytest.mark.parametrize("name", PINNED)
def test_the_shipped_sweeps_keep_their_stages_names(name):
    """The digests are those of release 0.1. If one changes, users' finished runs no longer count as done."""
    keys = "name", "stages", "finals", "curves"
    records = json.dumps([{key: run.record()[key] for key in keys} for run in plan_runs(load_sweep(name))])
    assert hashlib.sha256(records.encode()).hexdigest()[:16] == PINNED[name]


def test_a_stage_comes_back_from_its_record_with_its_name(store):
    sweeps = (("paper", ["game=[heist,walker_walk]"]), ("drq-encoders", []), ("demo-atari", []))
    runs = [run for name, more in sweeps for run in plan_runs(load_sweep(name, ["seed=0", *more]))]
    for stage in {stage for run in runs for stage in (*run.stages, *(one.stage for one in run.measurements))}:
        store.stage(stage.name).path.mkdir()
        stage.save(store)
    for run in runs:
        stage, loaded = run.finals[0].stage, load_stage(store, run.finals[0].stage.name)
        assert loaded.spec == stage.spec and loaded.source.spec.unit_seconds(loaded.source, H100) > 0


@pytest.fixture
def edit():
    """`python -m harness` runs this copy."""
    shutil.copytree(ROOT / "harness", "harness")

    def replace(path, old, new):
        text = Path("harness", path).read_text()
        assert text.count(old) == 1
        Path("harness", path).write_text(text.replace(old, new))

    return replace


def run_names(*overrides):
    sweep = write("grid: {game: maze, method: [ppo, drac, rad], augmentation: crop}")
    return [word for word in cli("status", sweep, *overrides).split() if word.startswith("maze-")]


def renamed(before, *overrides):
    return [old != new for old, new in zip(before, run_names(*overrides), strict=True)]


def test_a_new_setting_renames_nothing_and_a_new_default_or_revision_renames_what_it_changes(edit):
    before = run_names()
    edit(
        "learn/ppo/spec.py",
        "    rollout: Annotated",
        '    decay: Annotated[Weight, "New."] = 0.0\n    rollout: Annotated',
    )
    edit(
        "learn/ppo/methods/drac.py",
        "    stop_grad: Ann",
        '    delay: Annotated[Count, "New."] = 1\n    stop_grad: Ann',
    )
    assert renamed(before) == [False] * 3 and renamed(before, "drac.delay=2") == [False, True, False]
    assert renamed(before, "ppo.decay=0.1") == [True] * 3

    edit("learn/ppo/spec.py", '= "impala"', '= "d4pg"')  # a setting that came after format 1
    assert renamed(before) == [True] * 3 and renamed(before, "ppo.encoder=impala") == [False] * 3
    edit("learn/ppo/methods/drac.py", '"drac", "DrAC",', '"drac", "DrAC", revision=2,')
    assert renamed(before, "ppo.encoder=impala") == [False, True, False]
    edit("learn/augment/functions.py", 'register("crop"', 'register("crop", revision=2')
    assert renamed(before, "ppo.encoder=impala") == [False, True, True]


BENCHMARK = """
    import numpy as np

    from harness.benchmarks.base import Benchmark, Interface
    from harness.benchmarks.stacked import StackedEnv, Step

    class Lamp(StackedEnv):
        stack, actions = 1, 2

        def __init__(self): self.reset(0)
        def reset(self, seed): self._show(np.zeros((84, 84, 1), np.uint8), first=True)
        def step(self, action): return Step(3.0, True, True)
        def state(self): return None

    class Toy(Benchmark):
        name, games, interface, frame = "toy", ("lamp",), Interface.DISCRETE, (84, 84, 1)
        defaults = {"method": "dqn", "steps": 14}
        step_unit, shortest_published_steps, episodes, episode_steps = "switches", 1, 2, 1
        baseline, scale_name, digits = "dqn", "out of 4", 1

        def score_range(self, game, mode): return 0, 4
        def step_seconds(self, machine): return 1e-6
        def open(self, game): return Lamp()

    BENCHMARK = Toy()
"""
ALGORITHM = """
    from dataclasses import dataclass

    from harness.learn.dqn.method import DqnMethod
    from harness.learn.dqn.spec import DqnSpec, segment
    from harness.learn.entries import register
    from harness.settings.fields import Section
    from harness.stages.runs import Segment

    class Idle(Section, name="idle"):
        pace: int = 7

    @dataclass(frozen=True)
    class IdleSpec(DqnSpec):
        kind, worker = "idle", "harness.learn.idle.loop.Loop"
        idle: Idle = None

    @register("idle", "Idle")
    class IdleMethod(DqnMethod):
        augments, _sections = False, (Idle,)

        @classmethod
        def plan_segments(cls, s):
            usual = segment(s).spec
            spec = IdleSpec(s.game, usual.dqn, (), usual.method, idle=s.section(Idle))
            return [Segment(spec, 0, s.steps, 1)]

    METHODS = [IdleMethod]
"""
LOOP = """
    from harness.learn.agent import build_agent
    from harness.learn.method import Spaces

    class Loop:
        def __init__(self, stage, store, backend):
            self.position, self.pace = 0, stage.spec.idle.pace
            self.agent = build_agent(stage, store, backend, Spaces((84, 84, 1), 2))

        def advance(self, until):
            self.position = min(until, self.position + self.pace)
            return {"idled": 1}

        def state(self): return {"nothing": 0}
        def close(self): pass
"""


def test_a_benchmark_and_an_algorithm_are_one_folder_each(edit):
    write(BENCHMARK, "harness/benchmarks/toy/__init__.py"), write("", "harness/learn/idle/__init__.py")
    write(ALGORITHM, "harness/learn/idle/methods.py"), write(LOOP, "harness/learn/idle/loop.py")
    sweep = write(
        "grid: {game: lamp, method: [dqn, idle], dqn: {warmup_agent_steps: 10, batch: 2}, idle.pace: 5}"
    )
    assert "28 switches left" in cli("plan", sweep) and "2 done" in cli("run", sweep)
    assert "step=10 idled=1" in cli("logs", "idle")
    cli("report", sweep)
    assert "| IQM | **0.750** | **0.750** |" in Path("report/table_02.md").read_text()
