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
from support import (
    ROOT,
    TINY,
    assert_equals_the_calm_store,
    cli,
    logs,
    merged,
    start,
    status,
    tiny_sweep,
    until,
    write,
)

from harness.store import Store

FAULTS = f"plugins: {ROOT / 'tests' / 'faults.py'}\n"
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"


def on_clusters(*names):
    """`plain` has no accounting. The two run side by side."""
    clusters = [
        pytest.param(int(name == "accounting"), id=name, marks=pytest.mark.xdist_group(name))
        for name in names
    ]
    return pytest.mark.parametrize("running_cluster", clusters, indirect=True, scope="module")


on_plain, on_accounting = on_clusters("plain"), on_clusters("accounting")
on_both = on_clusters("plain", "accounting")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("has_accounting", "short_episodes")]


@pytest.fixture(scope="module")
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
    monkeypatch.setenv("HARNESS_LEASE_SECONDS", "10")
    yield accounting
    slurm("scancel", "--user=root")
    slurm("scontrol", "update", "partitionname=main", "state=up")
    until(lambda: not jobs())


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


def node_of(job):
    return slurm("squeue", "-h", "-r", "-o", "%A %N").partition(f"{job} ")[2].partition("\n")[0]


def preempt(job):
    wanted = (f"--nodelist={node_of(job)}", "--cpus-per-task=4", "--mem=1G")
    slurm("sbatch", "--partition=high", *wanted, "--output=/dev/null", "--wrap=true")


def crash(job):
    slurm(ROOT / "slurm" / "test-cluster", "crash", Path(os.environ["SLURM_CONF"]).parent, node_of(job))


def in_front_of(name, lines):
    """An environment in which a shell script stands in for a command. `real` calls the command itself."""
    text = f'#!/bin/sh\ncd {Path.cwd()}\nreal() {{ {shutil.which(name)} "$@"; }}\n{lines}\n'
    Path(write(text, f"mocks/{name}")).chmod(0o755)
    return {"PATH": f"{Path.cwd()}/mocks:{os.environ['PATH']}"}


def pids_of(job, word):
    """The job's own processes whose command line holds a word."""
    command, env = ["scontrol", "listpids", job, node_of(job)], os.environ | {"SLURMD_NODENAME": node_of(job)}
    listed = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    for pid, *_ in map(str.split, listed.splitlines()[1:]):
        with suppress(FileNotFoundError, ProcessLookupError):
            if word in Path(f"/proc/{pid}/cmdline").read_text():
                yield int(pid)


@on_plain
def test_a_much_disturbed_sweep_gives_the_results_of_a_calm_one():
    sweep = gated()
    assert "Submitted 1 job" in cli("run", sweep, "--slurm", profile(partition="low", cpus=4, runs_per_gpu=1))
    moves_on(1)
    [job] = jobs()
    assert status(sweep)["running"] == 1 and "Nothing to submit" in cli("run", sweep, "--slurm", "site.yaml")

    def kill(*words):
        for pid in [pid for word in words for pid in pids_of(job, word)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    disturbances = (
        lambda: slurm("scancel", "--signal=USR2", job),  # as before the time limit
        lambda: preempt(job),
        lambda: slurm("scontrol", "requeue", job),
        lambda: kill("harness.execute.worker"),
        lambda: kill("harness.execute.worker", "-u\0-m\0submitit"),
        lambda: crash(job),
    )
    for attempt, disturb in enumerate(disturbances, 2):
        disturb()
        moves_on(attempt)
    Path("gate").unlink()
    cli("run", sweep, "--slurm", "site.yaml", "--wait")
    assert status(sweep)["done"] == 1
    cli("run", sweep, "--store", "calm")
    assert_equals_the_calm_store(Store(), sweep)

    # Two attempts at once would interleave their steps, and one that lost work would go back further.
    [path] = Path("runs").glob("stages/ppo-*/metrics.jsonl")
    steps = [json.loads(line)["step"] for line in path.read_text().splitlines()]
    assert {later - earlier for earlier, later in pairwise(steps)} <= {0, 16}
    assert logs(Store()).count("starting from 0") == 2  # the teacher and the student


@on_both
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


@on_accounting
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


@on_accounting
def test_jobs_run_the_code_and_settings_that_were_submitted_from_inside_an_allocation():
    shutil.copytree(ROOT / "harness", "harness")  # `python -m harness` now runs this copy
    shutil.copy(ROOT / "tests" / "faults.py", "faults.py")
    sweep = tiny_sweep("method=gated", "eval.splits=train", extra="plugins: faults.py\n")
    held = profile(sbatch={"hold": None})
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


@on_both
def test_the_paper_is_submitted_with_few_calls_past_the_sites_limits(has_accounting):
    pause()
    for name in ("sbatch", "squeue", "scontrol", "sacct"):
        counted = in_front_of(name, f'echo {name} >>calls; real "$@"')
    submit = ("--slurm", profile(max_jobs=20))
    assert "#SBATCH --mem=2G" in cli("run", "paper", *submit, "--dry-run") and not jobs()

    count = 7 if has_accounting else 20
    with submission_limit(count) if has_accounting else nullcontext():
        assert f"Submitted {count} jobs" in cli("run", "paper", *submit, env=counted)
    assert len(jobs()) == count and len(Path("calls").read_text().split()) < 13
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


@on_plain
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


@on_accounting
def test_a_study_needs_no_process_on_the_login_node():
    study = tiny_sweep(
        "seed=7", extra="search: {ppo.lr: {low: 1e-5, high: 1e-2, log: true}}\ntrials: 3\nparallel: 1\n"
    )
    assert "Submitted" in cli("tune", study, "--slurm", "local")
    until(lambda: not jobs())
    assert status(study)["done"] == 3 and "best.yaml" in cli("tune", study, "--slurm", "local") and not jobs()


@on_plain
def test_a_refused_job_gets_slurms_reason():
    assert "Invalid partition" in cli("run", "demo", "--slurm", profile(partition="nowhere"), expect=2)
    assert status("demo")["missing"] == 6


@on_accounting
def test_a_miniature_of_the_paper_survives_three_nodes(monkeypatch):
    """Here kernel locks do not reach across nodes. In the much disturbed sweep above, they do."""
    smaller = ("game=chaser", "seed=0", "steps=160", "eval.curve_every=100%", "eval.splits=train")
    paper = ("paper", *merged(*TINY, *smaller))
    cli("run", *paper, "--store", "calm")
    both = (ROOT / "tests" / name for name in ("local_locks.py", "short_episodes/sitecustomize.py"))
    write("".join(map(Path.read_text, both)), "site/sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", f"{Path('site').absolute()}:{ROOT}")
    site = profile(partition="low", cpus=4, runs_per_gpu=1, max_jobs=3)
    assert "Submitted 3 jobs" in cli("run", *paper, "--slurm", site)
    until(lambda: len(list(Path("runs").glob("launches/*/present-*"))) == 3 and "starting" in logs(Store()))
    first, second, third = sorted(jobs(), key=int)  # the first has the id of the whole array
    assert len({node_of(job) for job in (first, second, third)}) == 3
    array = slurm("squeue", "-h", "-r", "-o", "%A %i").partition(f"{first} ")[2].split()[0]
    slurm("scancel", "--signal=USR2", array)  # as before the time limit
    until(lambda: first in jobs("-t", "PD"))
    assert {second, third} <= set(jobs("-t", "R"))
    preempt(second)
    crash(third)
    cli("run", *paper, "--slurm", site, "--wait")
    assert_equals_the_calm_store(Store(), *paper)
    for path in Path("runs").glob("stages/ppo-*/metrics.jsonl"):  # two writers would go back and forth
        steps = [json.loads(line)["step"] for line in path.read_text().splitlines()]
        assert steps == sorted(steps)


@on_plain
def test_a_job_that_cannot_use_its_gpu_fails_at_once():
    said = cli("run", tiny_sweep(), "--slurm", profile(gpus=1), "--wait", expect=1)
    assert "on node" in said and "torch==2.13.0" in said and not Store().stage_names()
    assert not list(Path("runs").glob("launches/*/crashes-*"))


@on_accounting
def test_a_sites_own_options_and_wrapper():
    Path(write(f'#!/bin/sh\necho "$MARK" >{Path.cwd()}/wrapped\nexec "$@"\n', "wrap")).chmod(0o755)
    own = {"mem-per-cpu": "2G", "cpus-per-task": False, "clusters": "test"}
    site = profile(sbatch=own, srun={"export": "ALL,MARK=inside"}, wrapper=str(Path("wrap").absolute()))
    sweep, env = gated(), {"SBATCH_TIMELIMIT": "3", "SBATCH_JOB_NAME": "other", "SBATCH_MEM_PER_NODE": "1G"}
    for name in ("squeue", "scancel"):
        env |= in_front_of(name, f'echo {name} "$@" >>calls; real "$@"')
    cli("run", sweep, "--slurm", site, env=env)
    moves_on(1)
    assert slurm("squeue", "-h", "-o", "%l %m") == "12:00:00 2G" and Path("wrapped").read_text() == "inside\n"
    assert "Cancelled" in cli("cancel", sweep, env=env)
    calls = Path("calls").read_text().splitlines()
    assert calls[-1].startswith("scancel") and all("--clusters=test" in call for call in calls)


@on_plain
def test_a_job_that_can_never_start_is_reported_and_replaced_by_a_mended_profile():
    sweep = gated()
    for _ in range(2):
        said = cli("run", sweep, "--slurm", profile(partition="short"), "--wait", expect=1)
        assert "can never start (Partition" in said
    [stuck] = jobs()
    cli("run", sweep, "--slurm", profile(partition="nowhere"), expect=2)
    assert jobs() == [stuck]
    assert "replace 1 waiting job" in cli("run", sweep, "--slurm", profile(partition="short", time="5m"))
    assert len(jobs()) == 1 and stuck not in jobs()
    assert "Nothing to submit" in cli("run", sweep, "--slurm", "site.yaml")


@on_accounting
def test_a_lost_reply_and_a_failed_requeue_lose_no_job():
    timeout = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"
    env = in_front_of("sbatch", f'real "$@"; [ -e lost ] && exit; touch lost; {timeout}')
    in_front_of("scontrol", "echo 'Unable to contact slurm controller' >&2; exit 1")
    said = cli("run", sweep := gated(), "--slurm", profile(), env=env)
    assert "Submitted 1 job" in said and "error" not in said
    moves_on(1)
    [first] = jobs()
    slurm("scancel", "--signal=USR2", first)
    moves_on(2)
    assert len(jobs()) == 1 and first not in jobs() and "Cancelled" in cli("cancel", sweep)


@on_plain
def test_doctor_reports_from_a_compute_node():
    said = cli("doctor", "--slurm", profile(gpus=1), expect=1)
    verdicts = {line.split()[1]: line.split()[0] for line in said.splitlines()}
    assert {verdicts[name] for name in ("Profile", "Node", "Rendering", "Store", "Locks", "Submit")} == {"ok"}
    assert verdicts["GPU"] == "BROKEN" and not jobs()
    assert "never start" in cli("doctor", "--slurm", profile(partition="short"), expect=1)
