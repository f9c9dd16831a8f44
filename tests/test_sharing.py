"""A store's contents in TensorBoard, in Weights & Biases, on the web page and in another store."""

import json
import os
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT, cli, invent_scores, start, status, tiny_sweep, until, write

import harness
from harness.plan.runs import plan_runs
from harness.share.importing import import_archive
from harness.store import Store, files
from harness.store.launches import Launch

SWEEP = """
    grid: {game: chaser, method: [ppo, exda], augmentation: crop}
    set: {steps: 163840, eval.splits: train, exda.epochs: 1}
"""
ROLLOUT = 16_384


def log(store, run, rollouts, loss=1.0):
    (folder := store.stage(run.stages[0].name)).path.mkdir(exist_ok=True)
    run.stages[0].save(store)
    for number in rollouts:
        folder.add_metrics({"step": number * ROLLOUT, "loss": loss / number, "arm": "crop", "time": 1.5})


@pytest.fixture
def runs(store):
    made = plan_runs(harness.load_sweep(write(SWEEP)))
    Launch.create(store, {"source": ""}).add_runs(run.record() for run in made)
    log(store, made[0], range(1, 6))
    return made


def in_tensorboard(run):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    events = LegacyEventFileLoader(f"tensorboard/{run.name}/events.out.tfevents.harness").Load()
    return [(value.tag, event.step, value) for event in events for value in event.summary.value]


def test_tensorboard_follows_a_store_and_gets_each_point_once(runs, store):
    cli("tensorboard", "sweep.yaml")
    with Path(f"tensorboard/{runs[0].name}/events.out.tfevents.harness").open("ab") as file:
        file.write(b"half a record")
    log(store, runs[0], [4, 5, 6])  # after a crash
    follower = start("tensorboard", "sweep.yaml", "--follow")
    until(
        lambda: files.read_json(f"tensorboard/{runs[1].name}/.cursor.json")["steps"]["training"] > 5 * ROLLOUT
    )
    assert "another command" in cli("tensorboard", "sweep.yaml", expect=2)
    log(store, runs[0], range(7, 11))
    invent_scores(runs, store, lambda *_: 7)
    assert "Exported 2 runs" in follower.communicate(timeout=60)[0]
    for run, last in zip(runs, (10, 8), strict=True):  # ExDA leaves PPO at 80%
        (_, _, settings), *losses, final = in_tensorboard(run)
        assert [(tag, step) for tag, step, _ in losses] == [
            ("training/loss", n * ROLLOUT) for n in range(1, last + 1)
        ]
        assert (final[0], final[2].simple_value) == ("final/train", 7)
        assert b"ppo.lr" in settings.metadata.plugin_data.content


def in_wandb():
    """The records of the offline files, which are LevelDB logs: a header, and each record after its own."""
    from wandb.proto.wandb_internal_pb2 import Record

    for path in sorted(Path("wandb").rglob("offline-run-*/*.wandb")):
        data, at = path.read_bytes(), 7
        while at < len(data):
            size = struct.unpack_from("<H", data, at + 4)[0]
            yield Record.FromString(data[at + 7 : (at := at + 7 + size)])


@pytest.mark.slow
def test_wandb_gets_the_settings_and_each_point_once(runs, store, tmp_path):
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    for more in ([], [4, 5, 6], []):
        log(store, runs[0], more)
        assert "Mirrored 1 run" in cli("wandb", "sweep.yaml", "method=ppo", env=offline)
    records = list(in_wandb())
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in r.history.item}
        for r in records
    ]
    assert [(row["training/step"], row["training/loss"]) for row in rows if row] == [
        (n * ROLLOUT, 1 / n) for n in range(1, 7)
    ]
    first, second = (record.run for record in records if record.HasField("run"))
    assert first.run_id == second.run_id and first.display_name == runs[0].name
    assert {item.key: item.value_json for item in first.config.update}["ppo.lr"] == "0.0005"


def test_the_training_log_as_a_frame(runs, store):
    log(store, runs[0], range(6, 11))
    frame = harness.metrics("sweep.yaml")
    assert frame.groupby("method", observed=True).step.max().to_dict() == {
        "ppo": 10 * ROLLOUT,
        "exda": 8 * ROLLOUT,
    }
    assert (frame.loss == ROLLOUT / frame.step).all() and set(frame.arm) == {"crop"}
    assert len(harness.metrics("sweep.yaml", overrides=["method=ppo"], points=3)) == 3
    assert harness.metrics("sweep.yaml", overrides=["seed=9"]).empty


def contents(root):
    return {
        path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file() and path.name != "lock"
    }


def test_importing_merges_and_repeats_and_never_overwrites(runs, store):
    cli("export", "sweep.yaml", "--out", "early.zip")
    log(store, runs[0], range(6, 11))
    invent_scores(runs, store, lambda *_: 7)
    assert "2 of 2 runs are done" in cli("export", "sweep.yaml")
    assert "did not write it" in cli("export", "sweep.yaml", "--out", "sweep.yaml", expect=2)
    home = Store("home")
    for name in ("early.zip", "sweep.zip"):
        assert not import_archive(Path(name), home).conflicts
    merged = contents("home")
    for name in ("sweep.zip", "early.zip"):
        assert not import_archive(Path(name), home).conflicts and contents("home") == merged
    assert harness.metrics("sweep.yaml", "home").equals(harness.metrics("sweep.yaml"))
    assert harness.results("sweep.yaml", "home").equals(harness.results("sweep.yaml"))

    (scored := Store("scored")).create(), (trained := Store("trained")).create()
    invent_scores(runs[:1], scored, lambda *_: 6)
    log(trained, runs[0], [1], loss=2.0)
    for other, cause in ((scored, "scored 6 here and 7 in the archive"), (trained, "differs at step 16,384")):
        before = contents(other.root / "stages")
        said = cli("import", "sweep.zip", "--store", other.root, expect=1)
        assert cause in said and "0 of 2 runs" in said and contents(other.root / "stages") == before


def repacked(change):
    with zipfile.ZipFile("sweep.zip") as source, zipfile.ZipFile("other.zip", "w") as target:
        for name, content in change({name: source.read(name) for name in source.namelist()}).items():
            target.writestr(name, content)
    return Path("other.zip")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("../outside", "", "leads outside"),
        ("/outside", "", "leads outside"),
        ("sweep/../../../outside", "", "leads outside"),
        ("launches/x/work.pickle", "", "nothing that an export holds"),
        ("plugins/0123456789abcdef.py", "open('outside', 'w')", "not the code that its name"),
        ("runs.jsonl", '{"name": "a", "stages": [["../x", 1]], "finals": [], "curves": []}', "damaged"),
        ("manifest.json", '{"format": 2, "name": "", "sweep": "", "overrides": []}', "upgrade"),
    ],
)
def test_a_faulty_archive_is_refused_before_anything_is_written(name, content, message, runs):
    cli("export", "sweep.yaml")
    with pytest.raises(harness.InputError, match=message):
        import_archive(repacked(lambda members: members | {name: content}), Store("home"))
    assert not Path("home").exists() and not Path("outside").exists()


def test_an_archive_that_was_packed_again_or_cut_off(runs):
    cli("export", "sweep.yaml")
    litter = {"__MACOSX/sweep/._manifest.json": "", "sweep/.DS_Store": "", "sweep/stages/": ""}
    again = repacked(lambda members: litter | {f"sweep/{name}": text for name, text in members.items()})
    assert import_archive(again, Store("home")).runs == 2 and len(harness.metrics("sweep.yaml", "home")) == 10
    os.truncate("sweep.zip", 300)
    assert "copy it again" in cli("import", "sweep.zip", expect=2)


@pytest.mark.slow
def test_from_a_cluster_to_a_laptop_and_on_to_a_plot(monkeypatch):
    plugin = """
        from harness import data_file, register
        from tools import darken

        open("was_run", "w").close()
        AMOUNT = int(data_file("../amount.txt").read_text())

        @register("dark")
        def dark(frames, rng):
            return darken(frames, AMOUNT)
    """
    monkeypatch.chdir(Path(write(plugin, "cluster/code/dark.py")).parents[1])
    write("def darken(frames, amount): return frames // amount", "tools.py"), write("2", "amount.txt")
    common = tiny_sweep("eval.curves=train", "eval.curve_every=50%", name="parts/common.yaml")
    grid = "grid: {method: [ppo, drac], augmentation: dark}"
    sweep = write(f"plugins: {Path('code/dark.py').absolute()}\ninclude: {common}\n{grid}")
    cli("run", sweep)
    results, curves = cli("results", sweep), cli("results", sweep, "--curves")
    cli("export", sweep, "--weights", "--out", "../all.zip")
    monkeypatch.chdir("..")
    shutil.rmtree("cluster")

    said = cli("import", "all.zip")
    sweep = said.partition("harness report ")[2].split()[0]
    assert "has plug-ins" in said and not Path("was_run").exists()
    assert (cli("results", sweep), cli("results", sweep, "--curves")) == (results, curves)
    assert status(sweep)["done"] == 2 and "reached 64" in cli("logs", "drac")
    assert "drac_policy_loss" in cli("report", sweep) + Path("report/index.html").read_text()
    subprocess.run([sys.executable, ROOT / "examples" / "own_plot.py", sweep], check=True)
    assert Path("own_plot.png").stat().st_size > 10_000


def test_the_version():
    assert cli("--version").startswith("harness 0.1.0")
