"""A report writes over, and clears away, only what the harness wrote."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, cli, invent_scores, write

from harness import load_sweep
from harness.plan.runs import plan_runs


@pytest.fixture
def sweep(store):
    path = write("grid: {game: maze, method: [ppo, rad], augmentation: [crop, flip], eval.splits: train}")
    invent_scores(plan_runs(load_sweep(path)), store, lambda *_: 5.0)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["paper.tex", "table_02.csv", "figure_01.pdf", "index.html"])
def test_a_users_file_in_the_way_stops_the_whole_report(name, sweep):
    write("mine", f"ms/{name}")
    assert f"holds {name}" in cli("report", sweep, "--out", "ms", expect=2) and contents("ms") == {
        name: b"mine"
    }


def test_an_input_or_an_edited_table_is_kept(sweep):
    scores = write(cli("results", sweep), "table_01.csv")
    assert "table_01.csv" in cli("report", "--results", scores, "--out", ".", expect=2)
    cli("report", sweep)
    write(Path("report/table_01.tex").read_text() + "% edited", "report/table_01.tex")
    assert (
        "table_01.tex" in cli("report", sweep, expect=2)
        and "edited" in Path("report/table_01.tex").read_text()
    )


def test_a_smaller_report_clears_its_own_old_files_alone(sweep):
    write("mine", "report/table_09.tex")
    cli("report", sweep)
    assert {"table_04.tex", "figure_02.pdf"} <= contents("report").keys()
    cli("report", sweep, "augmentation=crop")
    assert {"table_04.tex", "figure_02.pdf", "table_09.tex"} & contents("report").keys() == {"table_09.tex"}


def test_a_mistyped_store_leaves_a_good_report_alone(sweep):
    cli("report", sweep)
    before = contents("report")
    for command in (["report", sweep], ["results", sweep], ["clean"]):
        assert "there is no store" in cli(*command, "--store", "rnus", expect=2)
    assert "holds no run" in cli("report", sweep, "seed=5", expect=2) and contents("report") == before


def test_a_folder_of_the_first_release_rebuilds_unless_its_manuscript_is_the_users(sweep):
    for folder in ("old", "manuscript"):
        shutil.unpack_archive(ROOT / "tests" / "data" / "report-1.zip", folder)
    cli("report", sweep, "--out", "old"), cli("report", sweep, "--out", "new")
    assert contents("old") == contents("new")
    write("\\documentclass{article}\nmine", "manuscript/paper.tex")
    assert "holds paper.tex," in cli("report", sweep, "--out", "manuscript", expect=2)
