"""Helpers that several test files share."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from harness.plan.runs import plan_runs
from harness.plan.tasks import Survey
from harness.store import Store
from harness.sweep.file import load_sweep

ROOT = Path(__file__).parents[1]
# Budgets of a second or so. Chaser's episodes are short, and even a random agent scores above zero.
TINY = (
    *("steps=64", "ppo.num_envs=2", "ppo.rollout=8", "ppo.minibatches=2", "ppo.epochs=1", "da.interval=2"),
    *("da.epochs=1", "exda.frames=16", "exda.epochs=2", "eval.episodes=1"),
)
# For the tests of what surrounds training. It acts and learns in less than half of IMPALA's time.
QUICK = (*TINY, "ppo.encoder=nature")
TINY_SAC = (
    *("game=cartpole_swingup", "steps=3000", "sac.action_repeat=200", "sac.batch=4", "sac.hidden=16"),
    *("sac.warmup_agent_steps=3", "sac.replay=8", "eval.episodes=1", "exda.epochs=2", "exda.lr=1e-4"),
)
TINY_DQN = (
    *("game=breakout", "steps=40", "dqn.warmup_agent_steps=24", "dqn.batch=2", "dqn.n_step=3"),
    *("dqn.decay_agent_steps=10", "dqn.eval_epsilon=1", "eval.episodes=1"),
)


def write(text, name="sweep.yaml"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return str(name)


def merged(*overrides):
    """Later overrides of a key replace earlier ones."""
    return list({override.partition("=")[0]: override for override in overrides}.values())


def plan(*overrides):
    return plan_runs(load_sweep(write("grid: {game: chaser}", "chaser.yaml"), merged(*overrides)))


def tiny_sweep(*overrides, name="sweep.yaml", extra=""):
    lines = (
        f"  {override.replace('=', ': ', 1)}\n" for override in merged("game=chaser", *QUICK, *overrides)
    )
    return write("set:\n" + "".join(lines) + extra, name)


def start(*arguments, env=None, **options):
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes | options)


def cli(*arguments, expect=0, **options):
    """Run a command as a user would, and return all that it printed."""
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=900)
    assert process.returncode == expect and "Traceback" not in err, out + err
    return out + err


def status(*arguments, **options):
    return json.loads(cli("status", *arguments, "--json", **options))


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def carry_out(runs, store, backend, evaluate=False, plugins=()):
    """Do the missing work in this process."""
    from harness.execute.runner import Runner

    for plugin in plugins:
        plugin.sources.keep_in(store)
    for task in Survey(runs, store).tasks:
        if evaluate or task.stage.spec.kind != "eval":
            with store.stage(task.stage.name).claim():
                Runner(task, store, backend).run()


def weights(run, store):
    from harness.learn.runtime.checkpoints import load_agent_at

    return load_agent_at(store.stage(run.stages[-1].name), run.segments[-1].end)["weights"]


def impala(backend, seed=0, ops=None):
    from harness.learn.networks import encoders
    from harness.learn.networks.impala import ImpalaEncoder
    from harness.learn.ppo.network import ActorCritic

    encoder = ImpalaEncoder((64, 64, 3), ops) if ops else encoders.Impala((64, 64, 3), backend)
    return ActorCritic(encoder, 15, backend, seed).to(backend.device)


def identical(first, second):
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


def assert_equals_the_calm_store(store, sweep, *overrides):
    """In its results and its weights. The store named `calm` has done the same sweep undisturbed."""
    results = ("results", sweep, *overrides, "--store")
    assert cli(*results, store.root) == cli(*results, "calm")
    for run in plan_runs(load_sweep(sweep, overrides)):
        assert identical(weights(run, store), weights(run, Store("calm")))


def logs(store):
    return "".join(store.stage(name).read_log() for name in sorted(store.stage_names()))


def invent_scores(runs, store, score):
    """Fill a store with made-up scores. `score` gets a run, a split and a position."""
    for run in runs:
        for measurement in run.measurements:
            folder = store.stage(measurement.stage.name)
            folder.path.mkdir(exist_ok=True)
            made = {
                position: {"score": score(run, measurement.split, position), "episodes": 1}
                for position in measurement.positions
            }
            (folder.path / "scores.json").write_text(json.dumps(folder.scores() | made))
