import ast
import re
from functools import partial
from pathlib import Path

import pytest
from support import ROOT, TINY, carry_out, cli, identical, tiny_sweep, weights, write
from test_resuming import stopping_often

from harness import METHODS, InputError, load_sweep
from harness.plan.runs import plan_runs
from harness.store import Store


@pytest.fixture
def examples():
    page = (ROOT / "docs" / "plugins.md").read_text()
    return {
        name: write(code, name) for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL)
    }


def names():
    return {run.method: run.name for run in plan_runs(load_sweep("mine.yaml"))}


def test_the_examples_of_the_docs_run_through_to_a_table(examples):
    assert list(examples) == ["solarise.py", "steady_value.py", "mine.yaml"]
    assert "3 done" in cli("run", "mine.yaml", *TINY)
    cli("report", "mine.yaml", *TINY)
    assert r"PPO & DrAC & steady\_value" in Path("report/table_01.tex").read_text()
    Path("steady_value.py").unlink()  # the store has its own copy
    assert "Wrote" in cli("play", "steady_value", "--frames", "2")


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
        from harness import Method, register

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
        store.keep_plugin(plugin.digest, plugin.source), other.keep_plugin(plugin.digest, plugin.source)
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
    tree = ast.parse((ROOT / "harness" / "learn" / "ppo.py").read_text())
    words = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert words & set(METHODS["procgen"]) == {"ppo"}  # the section of its settings
