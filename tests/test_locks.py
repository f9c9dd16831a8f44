"""One writer at a time, among nodes that cannot see each other's kernel locks."""

import errno
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from support import ROOT, until

from harness.store import locks

HOLDER = """
    with locks.lock(Path("lock")) as held:
        print(held, flush=True)
        input()
        files.write_json(Path("saved.json"), os.environ["SLURMD_NODENAME"])
"""


@pytest.fixture
def on_node(request):
    def start(node, code, lease=60):
        head = (
            "import local_locks, os, time; from pathlib import Path; from harness.store import files, locks"
        )
        env = {"SLURMD_NODENAME": node, "HARNESS_LEASE_SECONDS": str(lease)}
        process = subprocess.Popen(
            [sys.executable, "-c", head + textwrap.dedent(code)],
            env=os.environ | env | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"},
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        request.addfinalizer(process.kill)
        return process

    return start


def holds(process):
    return process.stdout.readline() == "True\n"


def test_nodes_take_turns(on_node):
    Path("count").write_text("0")
    counting = """
        for _ in range(40):
            with locks.lock(Path("lock"), wait=True):
                count = int(Path("count").read_text())
                time.sleep(0.002)
                Path("count").write_text(str(count + 1))
    """
    assert [process.wait() for process in [on_node(node, counting) for node in "abcc"]] == [0] * 4
    assert Path("count").read_text() == "160" and sorted(os.listdir()) == ["count", "lock"]  # noqa: PTH208


def test_a_dead_owner_is_replaced_at_once_on_its_node_and_elsewhere_only_after_its_lease(on_node):
    first = on_node("a", HOLDER)
    assert holds(first) and not holds(on_node("b", HOLDER))
    first.kill(), first.wait()
    assert locks.is_locked(Path("lock")) and not holds(on_node("b", HOLDER))
    second = on_node("a", HOLDER)
    assert holds(second)
    second.kill(), second.wait()
    assert holds(on_node("b", HOLDER, lease=0.01))


def test_a_living_owner_keeps_its_lease_and_a_frozen_one_saves_nothing_when_it_wakes(on_node):
    first = on_node("a", HOLDER, lease=2)
    assert holds(first)
    time.sleep(2.5)
    assert not holds(on_node("b", HOLDER, lease=2))
    first.send_signal(signal.SIGSTOP)
    second = until(lambda: holds(process := on_node("b", HOLDER, lease=2)) and process)
    first.send_signal(signal.SIGCONT)
    assert "LostLock" in first.communicate("\n")[1] and not Path("saved.json").exists()
    second.communicate("\n")
    assert Path("saved.json").read_text() == '"b"\n'


def test_a_disk_without_kernel_locks(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "made up")

    monkeypatch.setattr("fcntl.fcntl", refuse)
    with locks.lock(Path("lock")) as first, locks.lock(Path("lock")) as second:
        assert (first, second, locks.is_locked(Path("lock"))) == (True, False, True)
    assert not locks.is_locked(Path("lock"))
