"""On a real slurmctld and slurmd, which slurm/test-cluster starts on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from itertools import pairwise
from pathlib import Path

import pytest
from support import ROOT, cli, logs, start, status, tiny_sweep, until, write

from harness import InputError
from harness.execute.slurm.profile import load_profile, parse_minutes
from harness.store import Store

FAULTS = f"plugins: {ROOT / 'tests' / 'faults.py'}\n"
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(n, id=name, marks=[pytest.mark.xdist_group(name), pytest.mark.slow])
        for n, name in enumerate(("plain", "accounting"))
    ],
)
def running_cluster(request):
    needed = ["slurmctld", "slurmd", "munged", "ss"] + ["slurmdbd", "mariadbd"] * request.param
    if os.geteuid() or not all(shutil.which(name, path=SEARCH_PATH) for name in needed):
        assert not os.environ.get("CI"), "CI must run the Slurm tests"
        pytest.skip(f"the Slurm tests need root and {', '.join(needed)}")
    with tempfile.TemporaryDirectory(prefix="slurm") as home:
        settings = {
            "ACCOUNTING": str(request.param),
            "PORT": str(17817 + 10 * request.param),
            "MAX_ARRAY": "5",
        }
        subprocess.run(
            [ROOT / "slurm" / "test-cluster", "start", home], env=os.environ | settings, check=True
        )
        yield home, bool(request.param)
        subprocess.run([ROOT / "slurm" / "test-cluster", "stop", home], check=True)


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def has_accounting(running_cluster, monkeypatch, tmp_path):
    home, accounting = running_cluster
    monkeypatch.setenv("SLURM_CONF", f"{home}/slurm.conf")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("GATE", str(tmp_path / "gate"))
    monkeypatch.setenv("HARNESS_CHECKPOINT_SECONDS", "0")
    yield accounting
    slurm("scancel", "--user=root")
    slurm("scontrol", "update", "partitionname=main", "state=up")
    until(lambda: not jobs())


on_slurm = pytest.mark.usefixtures("has_accounting")


def jobs(*filters):
    return slurm("squeue", "-h", "-r", "-o", "%A", *filters).split()


def profile(**changes):
    settings = {"needs_slurm_conf": True, "gpus": 0, "cpus": 1, "memory": "2G", "max_jobs": 1} | changes
    return write(json.dumps(settings), "site.yaml")


def gated(*overrides):
    """ExDA from a teacher that crawls until the gate is removed."""
    Path("gate").touch()
    return tiny_sweep(
        "method=exda",
        "exda.teacher=gated",
        "augmentation=crop",
        "steps=1200",
        "eval.splits=train",
        *overrides,
        extra=FAULTS,
    )


def pause():
    slurm("scontrol", "update", "partitionname=main", "state=down")


def moves_on(attempt):
    """Wait for that attempt at the teacher, and for it to save something."""
    store = Store()
    until(lambda: logs(store).count("starting") >= attempt)
    saved = set(store.root.glob("stages/ppo-*/*.pt"))
    until(lambda: set(store.root.glob("stages/ppo-*/*.pt")) - saved)


def pids_of(job, word):
    """The job's own processes whose command line holds a word."""
    listed = subprocess.run(["scontrol", "listpids", job], capture_output=True, text=True).stdout
    for pid, *_ in map(str.split, listed.splitlines()[1:]):
        with suppress(FileNotFoundError, ProcessLookupError):
            if word in Path(f"/proc/{pid}/cmdline").read_text():
                yield int(pid)


@on_slurm
def test_a_much_disturbed_sweep_gives_the_results_of_a_calm_one():
    sweep = gated()
    assert "Submitted 1 job" in cli("run", sweep, "--slurm", profile(partition="low", cpus=4, runs_per_gpu=1))
    moves_on(1)
    [job] = jobs()
    assert status(sweep)["running"] == 1 and "Nothing to submit" in cli("run", sweep, "--slurm", "site.yaml")

    def preempt():
        slurm(
            "sbatch", "--partition=high", "--cpus-per-task=4", "--mem=1G", "--output=/dev/null", "--wrap=true"
        )

    def kill(*words):
        for pid in [pid for word in words for pid in pids_of(job, word)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    disturbances = (
        lambda: slurm("scancel", "--signal=USR2", job),  # as before the time limit
        preempt,
        lambda: slurm("scontrol", "requeue", job),
        lambda: kill("harness.execute.worker"),
        lambda: kill("harness.execute.worker", "-u\0-m\0submitit"),
        lambda: slurm(ROOT / "slurm" / "test-cluster", "crash", Path(os.environ["SLURM_CONF"]).parent),
    )
    for attempt, disturb in enumerate(disturbances, 2):
        disturb()
        moves_on(attempt)
    Path("gate").unlink()
    cli("run", sweep, "--slurm", "site.yaml", "--wait")
    assert status(sweep)["done"] == 1
    cli("run", sweep, "--store", "calm")
    assert cli("results", sweep) == cli("results", sweep, "--store", "calm")

    # Two attempts at once would interleave their steps, and one that lost work would go back further.
    [path] = Path("runs").glob("stages/ppo-*/metrics.jsonl")
    steps = [json.loads(line)["step"] for line in path.read_text().splitlines()]
    assert {later - earlier for earlier, later in pairwise(steps)} <= {0, 16}
    assert logs(Store()).count("starting from 0") == 2  # the teacher and the student


def test_a_real_time_limit_requeues_or_resubmits_the_job(has_accounting):
    sweep = gated()
    cli("run", sweep, "--slurm", profile(time="1m", sbatch={"no-requeue": None} if has_accounting else {}))
    moves_on(1)
    [first] = jobs()
    moves_on(2)
    assert "stopped" in logs(Store()) and (jobs("-t", "R") == [first]) != has_accounting
    assert "Cancelled" in cli("cancel", sweep)
    until(lambda: not jobs())
    assert status(sweep)["missing"] == 1 and json.loads(cli("plan", sweep, "--json"))["env_steps"] < 960


@on_slurm
def test_crashes_are_retried_then_shown_and_their_dependents_do_not_hang():
    sweep = tiny_sweep(
        "method=[ppo, exda]",
        "augmentation=crop",
        "exda.teacher=faulty",
        "faulty.fault=error",
        "eval.splits=train",
        extra=FAULTS,
    )
    said = cli("run", sweep, "--slurm", "local", "--wait", expect=1)
    assert "1 done, 1 failed" in said and "KeyError: 'made up'" in said
    assert "attempt 3 failed" in start("logs", "exda").communicate()[0] and "attempt 4" not in logs(Store())
    until(lambda: not jobs())

    said = cli("run", sweep, "--slurm", profile(setup=["echo no such module; exit 3"]), "--wait", expect=1)
    assert "kept crashing: no such module" in said and status(sweep)["failed"] == 1


@on_slurm
def test_jobs_run_the_code_and_settings_that_were_submitted_from_inside_an_allocation():
    shutil.copytree(ROOT / "harness", "harness")  # `python -m harness` now runs this copy
    shutil.copy(ROOT / "tests" / "faults.py", "faults.py")
    sweep = tiny_sweep("method=gated", "eval.splits=train", extra="plugins: faults.py\n")
    held = profile(gpus=1, sbatch={"hold": None})
    submit = f"{sys.executable} -m harness run {sweep} --slurm {held}"
    slurm("sbatch", "--wait", "--mem-per-cpu=500M", "--cpus-per-task=2", "--wrap", submit)
    assert status(sweep)["queued"] == 1
    Path(sweep).rename("moved.yaml")
    Path("faults.py").write_text("raise SystemExit('edited')")
    Path("harness/learn/ppo/loop.py").write_text("raise SystemExit('edited')")
    slurm("scontrol", "release", *jobs("-t", "PD"))
    until(lambda: not jobs())
    shutil.copy(ROOT / "tests" / "faults.py", "faults.py")
    assert status("moved.yaml")["done"] == 1


@contextmanager
def submission_limit(count):
    def is_in_force():
        return f"MaxSubmitJobs={count}" in slurm("scontrol", "show", "assoc_mgr", "flags=assoc")

    slurm("sacctmgr", "-i", "modify", "user", "root", "set", f"MaxSubmitJobs={count}")
    until(is_in_force)
    try:
        yield
    finally:
        slurm("sacctmgr", "-i", "modify", "user", "root", "set", "MaxSubmitJobs=-1")
        until(lambda: not is_in_force())


def test_the_paper_is_submitted_with_few_calls_past_the_sites_limits(has_accounting):
    pause()
    for name in ("sbatch", "squeue", "scontrol", "sacct"):
        write(
            f'#!/bin/sh\necho {name} >>{Path.cwd()}/calls\nexec {shutil.which(name)} "$@"\n',
            f"counting/{name}",
        )
        Path("counting", name).chmod(0o755)
    counted = {"PATH": f"{Path.cwd()}/counting:{os.environ['PATH']}"}
    submit = ("--slurm", profile(max_jobs=20))
    assert "#SBATCH --mem=2G" in cli("run", "paper", *submit, "--dry-run") and not jobs()

    count = 7 if has_accounting else 20
    with submission_limit(count) if has_accounting else nullcontext():
        assert f"Submitted {count} jobs" in cli("run", "paper", *submit, env=counted)
    assert len(jobs()) == count and len(Path("calls").read_text().split()) < 12
    assert status("paper")["queued"] == 2355
    assert "Nothing to submit" in cli("run", "paper-main", *submit)

    more = max(1, 20 - count)  # what the profile's cap leaves
    assert f"Submitted {more} job" in cli("run", "benchmark", "seed=[4,5]", *submit)
    assert status("benchmark", "seed=[4,5]")["queued"] == 222
    assert (
        "benchmark.yaml 'seed=[4,5]'" in cli("cancel", "benchmark", "seed=6") and len(jobs()) == count + more
    )
    cli("cancel", "paper")
    assert len(jobs()) == more and status("paper")["missing"] == 2355
    assert "Cancelled" in cli("cancel", "benchmark", "seed=[4,", "5]") and not jobs()


@on_slurm
def test_a_job_submits_more_when_stages_become_ready(monkeypatch):
    monkeypatch.setenv("HARNESS_TOP_UP_SECONDS", "1")
    Path("gate").touch()
    sweep = tiny_sweep(
        "method=gated",
        "start.steps=32",
        "steps=[1600, 1616]",
        "ppo.rollout=8",
        "eval.splits=train",
        extra=FAULTS + "grid:\n  - {}\n  - {method: rad, augmentation: [crop, flip], steps: 64}\n",
    )
    assert "Submitted 1 job" in cli("run", sweep, "--slurm", profile(max_jobs=2))
    until(lambda: status(sweep)["done"] == 2)  # by a second job, since the first is still at the gate
    until(lambda: len(jobs()) == 1)  # which left when it had nothing to do
    assert (
        len(
            set(
                re.findall(
                    r'"slurm_job": "(\d+)"', "".join(map(Path.read_text, Path("runs").glob("stages/*/prov*")))
                )
            )
        )
        == 2
    )


@on_slurm
def test_a_study_needs_no_process_on_the_login_node():
    study = tiny_sweep(
        "seed=7", extra="search: {ppo.lr: {low: 1e-5, high: 1e-2, log: true}}\ntrials: 3\nparallel: 1\n"
    )
    assert "Submitted" in cli("tune", study, "--slurm", "local")
    until(lambda: not jobs())
    assert status(study)["done"] == 3 and "best.yaml" in cli("tune", study, "--slurm", "local") and not jobs()


@on_slurm
def test_a_refused_job_gets_slurms_reason():
    assert "Invalid partition" in cli("run", "demo", "--slurm", profile(partition="nowhere"), expect=2)
    assert status("demo")["missing"] == 6


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("1.5h", 90), ("2d", 2880), ("12:00:00", 720), ("1-06", 1800), ("1-00:30:00", 1470)],
)
def test_time_limits(text, minutes):
    assert parse_minutes(text) == minutes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time: 12:00", "minutes and seconds"),
        ("memory: 32", "with its unit"),
        ("gpus: 1\nparition: x", "site.yaml:2: .*'partition'"),
        ('qos: "a\\nb"', "qos"),
    ],
)
def test_a_faulty_profile_gets_a_message(text, message):
    with pytest.raises(InputError, match=message):
        load_profile(write(text, "site.yaml"))


def test_the_shipped_profiles(monkeypatch):
    assert load_profile("site").parameters()["gres"] == "gpu:1"
    monkeypatch.setenv("SLURM_CONF", "absent.conf")  # only read here: no Slurm command runs
    with pytest.raises(InputError, match="needs SLURM_CONF"):
        load_profile("local")
