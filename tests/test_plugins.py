import ast
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from support import (
    ROOT,
    TINY,
    TINY_SAC,
    carry_out,
    cli,
    identical,
    merged,
    tiny_sweep,
    weights,
    write,
)
from test_resuming import ATARI, stopping_often

from harness import METHODS, InputError, Rng, load_sweep
from harness.execute import runner
from harness.learn.agent import load_agent_state
from harness.learn.augment.applying import load_augmentations
from harness.learn.runtime import checkpoints
from harness.learn.runtime.backend import Backend
from harness.plan.costs import memory_bytes
from harness.plan.runs import plan_runs
from harness.plan.tasks import Survey
from harness.report.rows import result_rows
from harness.store import Store

pytestmark = pytest.mark.usefixtures("short_episodes")


@pytest.fixture
def examples():
    page = (ROOT / "docs" / "plugins.md").read_text()
    return {
        name: write(code, name) for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL)
    }


def names():
    return {run.method: run.name for run in plan_runs(load_sweep("mine.yaml"))}


def test_the_examples_of_the_docs_run_through_to_a_table(examples):
    assert all(len(Path(name).read_text().splitlines()) < 40 for name in examples) and len(examples) == 8
    assert "3 done" in cli("run", "mine.yaml", *TINY)
    cli("report", "mine.yaml", *TINY)
    assert r"PPO & DrAC & steady\_value" in Path("report/table_01.tex").read_text()
    Path("steady_value.py").unlink()  # the store has its own copy
    assert "Wrote" in cli("play", "steady_value", "--frames", "2")


def planned(files, *overrides):
    sweep = load_sweep(write(f"plugins: [{files}]\ngrid: {{game: chaser}}"), merged(*overrides))
    return *plan_runs(sweep), sweep.catalog.plugins.values()


@pytest.fixture
def agent_of(request):
    def restored(stage, position, store, backend):
        """As the runner gives it to a stage's own worker: a learner, or an evaluator."""
        worker, trained = runner.build(stage, store, backend), stage.source if stage.is_evaluation else stage
        request.addfinalizer(worker.close)  # dm_control can deadlock when the garbage collector does that
        saved = checkpoints.load(store.stage(trained.name).file("state", position))
        load_agent_state(worker.agent, saved) if stage.is_evaluation else worker.resume(saved)
        return worker

    return restored


LONGER = (*TINY, "steps=80", "augmentation=crop", "eval.splits=train")
EXAMPLES = {
    "guess_action": (*LONGER, "method=guess_action"),
    "self_imitation": (*LONGER, "method=self_imitation"),
    "pooled": (*LONGER, "method=inda", "ppo.encoder=pooled", "pooled.width=8"),
    "pooled in exda": (*LONGER, "method=exda", "ppo.encoder=pooled"),
    "pooled on sac": (*TINY_SAC, "steps=1600", "sac.encoder=pooled"),
    "mixed_critic": (*TINY_SAC, "steps=1600", "method=mixed_critic", "augmentation=shift"),
    "differences": (*ATARI, "steps=15", "method=differences", "dqn.encoder=pooled"),
}


@pytest.mark.parametrize("case", EXAMPLES)
def test_each_example_resumes_bit_for_bit_and_is_evaluated_as_it_was_trained(
    case, examples, store, monkeypatch, agent_of
):
    run, plugins = planned(", ".join(name for name in examples if name.endswith(".py")), *EXAMPLES[case])
    other, backend, end = Store("other"), Backend(), run.segments[-1].end
    other.create()
    carry_out([run], store, backend, evaluate=True, plugins=plugins)
    assert stopping_often([run], other, monkeypatch, plugins=plugins) >= 2
    ours, theirs = (checkpoints.load_agent_at(one.stage(run.stages[-1].name), end) for one in (store, other))
    assert identical(ours["weights"], theirs["weights"])
    torch.testing.assert_close(*(saved["agent"].get("head", {}) for saved in (ours, theirs)), rtol=0, atol=0)

    monkeypatch.undo()
    trained, scored = (
        agent_of(stage, end, store, backend) for stage in (run.stages[-1], run.finals[0].stage)
    )
    if hasattr(scored, "env"):
        scored.env.reset(0)
        trained.env.frames = scored.env.frames = [frame + 9 * n for n, frame in enumerate(scored.env.frames)]
        # The optimiser lays the weights out in another order, which can change the last bit of a sum.
        assert trained.outputs() == pytest.approx(scored._policy.outputs(0), abs=1e-5)
    else:
        frames = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
        assert trained.agent.net(frames).log_probs.equal(scored._outputs(frames, torch.arange(2))[:, :-1])


def test_a_methods_modules_are_seeded_and_trained_unless_frozen_or_given_another_optimiser(
    store, backend, agent_of
):
    code = """
        import torch
        from torch import nn
        from harness import Method, register

        @register("heads")
        class Heads(Method):
            augments = False

            def setup(self):
                self.trained, self.frozen, self.own = (nn.Linear(256, 1) for _ in range(3))
                self.frozen.requires_grad_(False)
                self.scale = nn.Parameter(torch.randn(()))
                self.optimiser = torch.optim.SGD(self.own.parameters(), 0.1)

            def loss(self, batch):
                features = self.net(batch.frames).features
                heads = self.trained(features) + self.frozen(features) + self.own(features)
                return self.scale * heads[:, 0]
    """
    first, second, plugins = planned(
        write(code, "heads.py"), *TINY, "method=heads", "seed=[0,1]", "start.steps=16"
    )
    carry_out([first], store, backend, plugins=plugins)

    def values(agent):
        return [agent.trained.weight, agent.scale, agent.frozen.weight, agent.own.weight]

    fresh, again, other = (
        values(runner.build(run.stages[1], store, backend).agent) for run in (first, first, second)
    )
    after = values(agent_of(first.finals[0].stage, 64, store, backend).agent)
    assert all(map(torch.equal, fresh, again)) and not any(map(torch.equal, fresh, other))
    assert [*map(torch.equal, fresh, after)] == [False, False, True, True]


@pytest.mark.parametrize("method", ["blind", "exda"])
def test_evaluation_and_distillation_use_a_plugins_observe_and_its_network(method, store, backend, agent_of):
    code = """
        from torch import nn
        from harness import Method, register

        @register("blind")
        class Blind(Method):
            augments = False

            def setup(self):
                self.net.policy = nn.Sequential(nn.Linear(256, 7), nn.Tanh(), nn.Linear(7, 15))
                self.brightness = 0

            def before_rollout(self):
                self.brightness += 10

            def observe(self, frames, rng):
                return frames * 0 + self.brightness
    """
    overrides = (
        f"method={method}",
        "exda.teacher=blind",
        "exda.teacher_steps=100%",
        "eval.splits=[train,distance]",
    )
    run, plugins = planned(write(code, "blind.py"), *TINY, "augmentation=crop", *overrides)
    carry_out([run], store, backend, evaluate=True, plugins=plugins)
    assert next(row for row in result_rows(run, store) if row["split"] == "distance")[
        "score"
    ] == pytest.approx(0, abs=1e-7)
    assert agent_of(run.finals[0].stage, run.segments[-1].end, store, backend).agent.brightness == 40


def test_helpers_and_data_name_a_stage_and_travel_to_the_store(store, backend):
    write("from .inner import LEVEL", "mine/tools/__init__.py"), write("LEVEL = 3", "mine/tools/inner.py")
    (
        write("import tools\ndef level(): return tools.LEVEL", "mine/helper.py"),
        write("4", "mine/tables/gain.txt"),
    )
    code = """
        from harness import data_file, register

        @register("flat")
        def flat(frames, rng):
            from helper import level
            return frames * 0 + level() * int((data_file("tables") / "gain.txt").read_text())
    """
    write(code, "mine/flat.py")

    def name_and_augmentations():
        run, [plugin] = planned("mine/flat.py", "method=rad", "augmentation=flat")
        plugin.sources.keep_in(store)
        return run.name, run.stages[0].spec.augmentations

    versions = [name_and_augmentations()]
    for text, path in (
        ("LEVEL = 3  # tidied", "tools/inner.py"),
        ("LEVEL = 5", "tools/inner.py"),
        ("6", "tables/gain.txt"),
    ):
        write(text, f"mine/{path}")
        versions.append(name_and_augmentations())
    shutil.rmtree("mine")
    assert versions[0] == versions[1] and len({name for name, _ in versions}) == 3
    drawn = [load_augmentations(own, store)[0](torch.ones(1), Rng.seeded(0, 1)).item() for _, own in versions]
    assert drawn == [12, 12, 20, 30]


def test_a_subclass_keeps_its_parents_settings_and_a_name_alone_means_nothing():
    code = """
        from harness import Drac, Inda, Method, register

        @register("gentle")
        class Gentle(Drac):
            kl = "clean_aug"
            extra: float = 1

        @register("late")
        class Late(Inda): ...

        @register("counting")
        class Counting(Method):
            interval: int = 1000
            label: str = "a setting"
    """
    overrides = ("method=[gentle,late,counting]", "augmentation=crop", "drac.weight=0.5", "gentle.extra=2.5")
    gentle, late, counting, _ = planned(write(code, "mine.py"), *overrides)
    assert gentle.stages[0].spec.method.settings == {
        "weight": 0.5,
        "kl": "clean_aug",
        "stop_grad": False,
        "extra": 2.5,
    }
    assert late.stages[0].spec.ppo.num_envs == 32 and late.stages[0].spec.cost.rollouts_kept == 5
    assert memory_bytes(Survey([counting], Store()).tasks[0], on_gpu=True) < 5e9


def test_a_plugin_of_the_first_release_keeps_its_stages_unless_they_were_wrong(examples):
    assert names()["steady_value"] == "chaser-steady_value-solarise-s0-132d5d59"
    head, _ = planned("guess_action.py", "method=guess_action", "augmentation=crop")
    assert head.stages[0].spec.method.revision == 2 and not head.finals[0].stage.spec.as_trained


def test_editing_a_plugin_renames_the_runs_that_use_it(examples):
    before, path = names(), Path("steady_value.py")
    path.write_text("# A comment.\n" + path.read_text())
    assert names() == before
    path.write_text(path.read_text().replace("** 2", "** 4"))
    assert [method for method, name in names().items() if name != before[method]] == ["steady_value"]


def test_a_methods_own_state_survives_a_stop(store, backend, monkeypatch):
    write(
        """
        import torch
        from harness import Method
        from harness import register

        @register("fading")
        class Fading(Method):
            augments = False

            def setup(self):
                self.scale, self.total = 1.0, torch.zeros(())

            def before_update(self):
                self.scale /= 2
                self.total += self.context.mean_return

            def loss(self, batch):
                output = self.net(batch.frames)
                return self.ppo_loss(batch, output) + (self.scale + self.total) * output.value**2
        """,
        "fading.py",
    )
    sweep, other = (
        load_sweep(write("plugins: fading.py\ngrid: {game: chaser, method: fading}"), TINY),
        Store("other"),
    )
    other.create()
    for plugin in sweep.catalog.plugins.values():
        plugin.sources.keep_in(store), plugin.sources.keep_in(other)
    [run] = plan_runs(sweep)
    carry_out([run], store, backend)
    monkeypatch.setattr("test_resuming.Backend", partial(type(backend), plain=True))
    stopping_often([run], other, monkeypatch)
    assert identical(weights(run, store), weights(run, other))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", r"sweep.yaml:1: .*mine.py:2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("x = 1", "nothing in it is marked"),
        ("from harness import register\n@register('crop')\ndef f(frames, rng): ...", "'crop' is taken"),
        ("from harness import register\n@register\ndef f(frames, rng): ...", "register takes a name"),
        (
            "from harness import register\n@register('f')\ndef f(frames, rng, size): ...",
            "f.size needs a default",
        ),
        ("from harness import register\n@register('f')\nclass F: ...", "subclass of harness.Method"),
        ("from harness import data_file\ndata_file('absent.npy')", "there is no absent.npy"),
        ("from harness import data_file\ndata_file(str(1))", "line 2: data_file takes a path in quotes"),
    ],
)
def test_a_faulty_plugin_gets_a_message(code, message):
    write(code, "mine.py")
    with pytest.raises(InputError, match=message):
        load_sweep(write("plugins: [mine.py]\ngrid: {game: maze}"))


def test_a_file_that_a_plugin_leaves_open_is_written_out():
    code = """
        from harness import register
        log = open("mine.log", "a")
        @register("noted")
        def noted(frames, rng):
            log.write("called\\n")
            return frames
    """
    write(code, "mine.py")
    cli(
        "run", tiny_sweep("method=rad", "augmentation=noted", "eval.splits=train", extra="plugins: [mine.py]")
    )
    assert "called" in Path("mine.log").read_text()


def test_the_loop_names_no_method():
    tree = ast.parse((ROOT / "harness" / "learn" / "ppo" / "loop.py").read_text())
    words = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert words & set(METHODS["procgen"]) == set()
