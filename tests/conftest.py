import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from harness.store import Store

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("long", deadline=None, max_examples=5000, derandomize=False, database=None)
settings.load_profile("quick")
pytest.register_assert_rewrite("support")

# Triton reads this once, and parts of torch import it.
if find_spec("torch") and not import_module("torch").cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def short_episodes(monkeypatch):
    """For tests of what surrounds evaluation. It holds in this process and in those that it starts."""
    from short_episodes.sitecustomize import giving_up

    from harness.learn.ppo import evaluator

    monkeypatch.setattr(evaluator, "sample_actions", giving_up(evaluator.sample_actions))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("short_episodes")), prepend=os.pathsep)


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path / "runs")
    made.create()
    return made


@pytest.fixture(scope="session")
def backend():
    """The plain fp32 path, so that results can be compared tightly on any processor."""
    from harness.learn.runtime.backend import Backend

    return Backend(cores=2, plain=True)
