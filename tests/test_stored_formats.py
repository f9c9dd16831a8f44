"""A store written by an earlier release must open whole. Never regenerate one; add one per format."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, logs

from harness.store import Store


@pytest.mark.parametrize("name", ["store-1"])
def test_an_old_store_opens_resumes_and_reports(name):
    shutil.copytree(ROOT / "tests" / "data" / name, ".", dirs_exist_ok=True)
    assert cli("results", "sweep.yaml") == Path("results.csv").read_text()
    assert "Nothing to do" in cli("run", "sweep.yaml") and "reached" in cli("logs", "chaser-ppo")

    assert json.loads(cli("plan", "longer.yaml", "--json"))["env_steps"] == 16 + 1000
    cli("run", "longer.yaml")
    assert logs(Store()).count("starting from 0 ") == 2  # those of the stored runs
    cli("report", "sweep.yaml")
    assert "Chaser" in Path("report/table_02.tex").read_text()
