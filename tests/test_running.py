"""`harness run` as a user meets it, on good days and bad."""

import errno
import json
import os
import random
import re
import resource
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image
from support import (
    ROOT,
    TINY,
    TINY_DQN,
    TINY_SAC,
    assert_equals_the_calm_store,
    cli,
    logs,
    plan,
    start,
    status,
    tiny_sweep,
    until,
    write,
)

import harness
from harness import doctor
from harness.cli import upkeep
from harness.cli.working import watch_runs
from harness.errors import InputError, StageError
from harness.plan.runs import plan_runs
from harness.store import Store, files
from harness.store.launches import Launch

FAULTS = f"plugins: {ROOT / 'tests' / 'faults.py'}\n"
OFTEN = {"HARNESS_CHECKPOINT_SECONDS": "0"}
KILLS = int(os.environ.get("HARNESS_TEST_KILLS", 2))  # for each benchmark; 70 makes it the long stress test


def test_a_sweep_runs_once_and_gives_its_results():
    sweep = tiny_sweep(
        "method=[ppo, inda, exda]",
        "augmentation=crop",
        "ppo.encoder=impala",
        "eval.curves=[train, distance]",
        "eval.curve_every=50%",
    )
    assert status(sweep)["missing"] == 3
    assert "miniature" not in cli("run", sweep) and "miniature" in cli("plan", "demo")
    before = logs(Store())
    assert "Nothing to do" in cli("run", sweep) and logs(Store()) == before
    assert status(sweep)["done"] == 3 and json.loads(cli("plan", sweep, "--json"))["env_steps"] == 0

    lines = cli("results", sweep).splitlines()
    assert lines[0].startswith("game,mode,method,augmentation,seed,split,score,") and len(lines) == 1 + 3 * 3
    frame, curves = harness.results(sweep), harness.curves(sweep)
    assert frame.score.tolist() == [float(line.split(",")[6]) for line in lines[1:]]
    assert curves.query("method == 'exda' and split == 'train'").epoch.tolist() == [0, 0, 1, 2]
    assert curves.query("split == 'distance'").score.between(1e-12, 0.6932).all()

    assert "reached 64" in cli("logs", "inda") and "fits 3 runs" in cli("logs", "chaser", expect=2)
    for _ in range(2):  # its own file may be replaced
        cli("play", "exda", "--out", "agent.gif", "--frames", "5")
    assert "did not write it" in cli("play", "exda", "--out", sweep, expect=2)
    assert "lack scores" in cli("results", sweep, "seed=5")
    with Image.open("agent.gif") as film:
        assert film.n_frames > 1 and film.width > 3 * 256

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    cli("tensorboard", sweep)
    events = EventAccumulator(f"tensorboard/{frame.run[0]}").Reload()
    assert [event.step for event in events.Scalars("training/loss")] == [16, 32, 48, 64]


def kill_at_random(sweep, store, rng):
    """Run a sweep, and kill it soon after it next saves something. Returns the kinds of stage hit."""

    def saved():
        return {*store.root.glob("stages/*/*.pt"), *store.root.glob("stages/*/scores.json")}

    before, process = saved(), start("run", sweep, "--store", store.root, env=OFTEN, start_new_session=True)
    until(lambda: saved() - before or process.poll() is not None)
    time.sleep(rng.uniform(0, 0.6))
    hit = {name.partition("-")[0] for name in store.stage_names() if store.stage(name).is_claimed()}
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    said = process.communicate()
    assert process.returncode in (0, -signal.SIGKILL), said
    return hit if process.returncode else None


@pytest.mark.parametrize(
    "overrides",
    [
        (
            "method=[ucb_inda, drac_pagrad, ucb_exda]",
            "augmentation=crop",
            "ppo.encoder=impala",
            "steps=320",
            "exda.epochs=30",
        ),
        (*TINY_SAC, "method=[drq, exda]", "augmentation=random_conv", "exda.epochs=12", "sac.encoder=dqn"),
        (*TINY_DQN, "steps=120", "dqn.encoder=dqn"),  # long enough for checkpoints before its end
    ],
    ids=["procgen", "dmc", "atari"],
)
@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_random_kills_change_no_result(overrides):
    sweep, rng, hits, store = tiny_sweep(*overrides), random.Random(0), [], Store("stormy")
    harness.run(sweep, "calm")
    runs = plan_runs(harness.load_sweep(sweep))
    for _ in range(KILLS):  # a fast machine may finish before a kill lands, so rounds are limited
        while len(hits) < KILLS and (hit := kill_at_random(sweep, store, rng)) is not None:
            hits += [hit] if hit else []
        cli("run", sweep, "--store", store.root)
        assert_equals_the_calm_store(store, sweep)
        shutil.rmtree(store.root)
        if len(hits) == KILLS:
            break
    print(Counter(kind for hit in hits for kind in hit))
    assert hits
    assert KILLS < 50 or set.union(*hits) == {
        "eval",
        *(stage.spec.kind for run in runs for stage in run.stages),
    }


@pytest.mark.parametrize("how", ["ctrl-c", "cancel"])
def test_stopping_keeps_progress(how):
    sweep, gate = (
        tiny_sweep("method=gated", "steps=480", "seed=[0, 1]", extra=FAULTS),
        Path("gate").absolute(),
    )
    gate.touch()
    process = start("run", sweep, "--runs-per-device", 1, env={"GATE": str(gate)}, start_new_session=True)
    until(lambda: list(Path("runs").glob("stages/*/progress.json")))
    if how == "cancel":
        now = status(sweep)
        assert (now["running"], now["queued"]) == (1, 1) and now["seconds_left"] > 0
        [active] = now["active"].values()
        assert active["step"] > 0 and active["per_second"] > 0 and " of 480, " in cli("status", sweep)
        watcher = start("status", sweep, "--watch")
        assert "under way" in cli("clean", "--delete", expect=2)
        assert watcher.poll() is None and "Cancelled" in cli("cancel", sweep)
        assert "2 missing" in watcher.communicate()[0]
    else:
        os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate()
    assert process.returncode == (130 if how == "ctrl-c" else 1) and "Progress is saved" in out
    assert re.fullmatch("warning: no run of this sweep uses .*\n", err)
    assert status(sweep)["missing"] == 2 and json.loads(cli("plan", sweep, "--json"))["env_steps"] < 960


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_two_commands_on_one_store_do_each_stage_once():
    sweep = tiny_sweep("method=[ppo, exda]", "augmentation=crop", "seed=[0, 1, 2]")
    processes = [start("run", sweep), start("run", sweep)]
    assert all("6 done" in process.communicate()[0] and process.returncode == 0 for process in processes)
    assert logs(Store()).count("starting") == len(Store().stage_names()) == 6 + 18


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_failing_run_stops_no_other():
    faulty = "{method: [faulty, exda], faulty.fault: [nan, error, exit, segfault], exda.teacher: faulty}"
    grid = f"grid: [{faulty}, {{method: ppo}}]"
    sweep = tiny_sweep("augmentation=crop", "eval.splits=train", extra=FAULTS + grid)
    said = cli("run", sweep, "--runs-per-device", 4, expect=1)  # so that processes are shared
    assert "1 done, 8 failed" in said
    causes = ("loss became nan at 16", "KeyError: 'made up'", "SystemExit: given up", "killed by SIGSEGV")
    assert all(cause in said for cause in causes)
    attempts = sorted(
        files.read_json(path)["attempts"] for path in Path("runs").glob("stages/*/failure.json")
    )
    assert attempts == [1, 3, 3, 3] and status(sweep)["failed"] == 8
    assert "KeyError" in "".join(path.read_text() for path in Path("runs").glob("stages/*/log.txt"))


def run_beside_a_slow_neighbour(method, **options):
    sweep = tiny_sweep(f"method=[gated, {method}]", "eval.splits=train", extra=FAULTS)
    one_process = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    return cli(
        "run", sweep, "--runs-per-device", 2, env={"GATE": write("", "gate")}, **one_process, **options
    )


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_run_that_lacks_memory_beside_a_neighbour_finishes_alone():
    assert "2 done" in run_beside_a_slow_neighbour("hungry")
    log = cli("logs", "hungry")
    assert "out of memory: made up; trying again in a process of its own" in log and "failed" not in log


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_the_neighbours_of_a_device_error_save_their_progress_and_are_not_blamed():
    said = run_beside_a_slow_neighbour("spoiler", expect=1)
    assert "1 done, 1 failed" in said and "CUDA error: made up" in said
    first, second = re.findall(r"starting from (\d+)", cli("logs", "gated"))[:2]
    assert int(first) == 0 < int(second)


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_full_disk_gives_a_message_and_loses_nothing():
    sweep = tiny_sweep("eval.splits=train")
    cli("run", sweep)
    finished = cli("results", sweep)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, 20_000_000))

    arguments = (*(plan() and ["chaser.yaml"]), *TINY_DQN)  # its state takes 100 MB
    assert "Finished work is safe" in cli("run", *arguments, preexec_fn=little_room, expect=1)
    assert not list(Path("runs").glob("stages/*/.*.partial")) and status(*arguments)["missing"] == 1
    assert cli("results", sweep) == finished and "1 done" in cli("run", *arguments)


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_cut_off_files_are_recovered_from():
    sweep = tiny_sweep("method=[ppo, exda]", "augmentation=crop", "steps=80", "eval.splits=train")
    cli("run", sweep, "--store", "calm")
    cli("run", sweep, "method=ppo")
    [folder] = Path("runs").glob("stages/ppo-*")
    os.truncate(folder / "state-000000000064.pt", 5000)  # the teacher
    os.truncate(folder / "metrics.jsonl", (folder / "metrics.jsonl").stat().st_size - 9)
    next(Path("runs").glob("stages/eval-*/scores.json")).write_text('{"80": {"sco')
    cli("run", sweep)
    assert cli("results", sweep) == cli("results", sweep, "--store", "calm")
    assert [record["step"] for record in Store().stage(folder.name).metrics()] == [16, 32, 48, 64]


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_cleaning_keeps_all_that_results_and_unfinished_runs_need():
    sweep = tiny_sweep(
        "method=[ppo, exda]",
        "augmentation=crop",
        "steps=160",
        "eval.curves=train",
        "eval.curve_every=50%",
        "eval.splits=train",
    )
    cli("run", sweep)
    results, curves = cli("results", sweep), cli("results", sweep, "--curves")

    def kept():
        return sorted(path.stem.replace("-000000000", " ") for path in Path("runs").glob("stages/*/*.pt"))

    before, stage = kept(), next(Path("runs/stages").glob("ppo-*"))
    strays = [stage / name for name in ("state-best.pt.bak", "mine.partial", "notes.chunk")] + [
        stage.parent / ".DS_Store"
    ]
    for stray in strays:
        stray.touch()
    assert "Nothing was deleted" in cli("clean") and kept() == before
    cli("clean", "--delete")
    assert (
        kept() == ["state 002", "state 032", "state 128", "state 160", "weights 002", "weights 160"] != before
    )
    assert json.loads(cli("plan", sweep, "--json", "method=drac", "start.steps=20%"))["env_steps"] == 128
    cli("clean", "--delete", "--states")
    assert kept() == ["weights 002", "weights 128", "weights 160"] and all(map(Path.exists, strays))
    assert (cli("results", sweep), cli("results", sweep, "--curves")) == (results, curves)
    assert json.loads(cli("plan", sweep, "--json", "eval.splits=test_lv"))["env_steps"] == 0


@pytest.fixture
def spare_files(store):
    (folder := store.stage("ppo-" + "0" * 20)).path.mkdir()
    for number in range(2):
        (folder.path / f"state-{number}.damaged").touch()
    return folder, lambda: len(list(folder.path.glob("*.damaged")))


def test_no_worker_can_take_a_stage_while_cleaning_deletes_from_it(store, spare_files, monkeypatch):
    (folder, left), unlink, claimed = spare_files, Path.unlink, []

    def watched(path, **options):
        claimed.extend([folder.is_claimed()] * (path.suffix == ".damaged"))
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", watched)
    upkeep.clean(store.root, delete=True)
    assert claimed == [True, True] and left() == 0


def test_cleaning_stops_when_work_is_launched_meanwhile(store, spare_files, monkeypatch):
    monkeypatch.setattr(upkeep, "show_grid", lambda *_: Launch.create(store, {}))
    with pytest.raises(InputError, match="cleaning stopped"):
        upkeep.clean(store.root, delete=True)
    assert spare_files[1]() == 2


def test_cleaning_frees_a_full_disk_but_spares_a_claimed_stage(store, spare_files, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder, left = spare_files
    with folder.claim(), pytest.raises(InputError, match="cleaning stopped"):
        monkeypatch.setattr(Path, "mkdir", no_room)
        upkeep.clean(store.root, delete=True)
    assert left() == 2
    upkeep.clean(store.root, delete=True)
    assert left() == 0


def test_watching_lasts_while_a_cancelled_stage_still_saves(store):
    [run] = plan(*TINY)
    with ExitStack() as saving:
        saving.enter_context((folder := store.stage(run.stages[0].name)).claim())
        threading.Timer(0.5, saving.close).start()
        watch_runs([run], store)
        assert not folder.is_claimed()


def test_a_store_from_a_later_release_is_refused():
    write('{"format": 99}', "runs/store.json")
    assert "format 99" in cli("status", "demo", expect=2)


def test_doctor_names_what_compiling_for_a_gpu_lacks(store, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("sysconfig.get_path", lambda *_: tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    for compiler, advice in (("", "install gcc"), ("icx", "install python3-dev")):
        monkeypatch.setenv("CC", compiler)
        with pytest.raises(StageError, match=advice):
            doctor.CHECKS["GPU"](store)


def test_doctor_finds_a_working_installation():
    verdicts = {line.split()[1]: line.split()[0] for line in cli("doctor").splitlines()}
    assert [verdicts[name] for name in ("Install", "Procgen", "Rendering", "Atari", "Store")] == ["ok"] * 5
