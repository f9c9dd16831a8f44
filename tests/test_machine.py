"""Limits on cores and memory, a GPU that torch cannot use, and workers that hang."""

import os
from pathlib import Path

import pytest
import torch
from support import ROOT, cli, logs, tiny_sweep, write

from harness.execute import machine
from harness.store import Store

V2 = {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "3000000"}
V1 = {
    "cpu,cpuacct/cpu.cfs_quota_us": "-1",
    "cpu,cpuacct/job/cpu.cfs_quota_us": "150000",
    "cpu,cpuacct/job/cpu.cfs_period_us": "50000",
    "memory/memory.limit_in_bytes": "3000000",  # a container sees its own group as the top one
}


@pytest.mark.parametrize(
    ("membership", "limits"), [("0::/job/step", V2), ("2:cpu,cpuacct:/job\n1:memory:/docker/1\n0::/", V1)]
)
def test_cgroup_limits(membership, limits, monkeypatch):
    monkeypatch.setattr(machine, "MEMBERSHIP", Path(write(membership, "membership")))
    monkeypatch.setattr(machine, "CGROUPS", Path("groups"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert machine.usable_cores() == 64 and machine.usable_memory() > 1e8
    for name, text in limits.items():
        write(f"{text}\n", f"groups/{name}")
    assert (machine.usable_cores(), machine.usable_memory()) == (3, 3_000_000)


def with_card(description):
    Path(write(f"#!/bin/sh\necho '{description}'\n", "bin/nvidia-smi")).chmod(0o755)
    return f"{Path('bin').absolute()}:{os.environ['PATH']}"


without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")


@without_gpu
@pytest.mark.parametrize(
    ("card", "advice"),
    [
        ("Tesla V100-SXM2-32GB, 580.65.06", "pip install torch==2.8.0"),
        ("NVIDIA A100, 535.104.05", "pip install torch==2.8.0"),
        ("NVIDIA A100, 470.57.02", "driver 525 or later"),
        ("NVIDIA H100, 590.1", "reinstall torch==2.13.0"),
    ],
)
def test_the_advice_suits_the_card(card, advice, monkeypatch):
    monkeypatch.setenv("PATH", with_card(card))
    assert advice in machine.gpu_problem()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert machine.gpu_problem() is None and "gpus: 0" in machine.gpu_problem(is_required=True)


@without_gpu
@pytest.mark.slow
def test_a_workstation_does_not_pass_over_its_card():
    env = {"PATH": with_card("NVIDIA A100, 535.104.05")}
    for command in (("run", tiny_sweep()), ("doctor",)):
        assert "cannot use the NVIDIA A100 with driver 535" in cli(*command, env=env, expect=1)
    assert not Store().stage_names()


@pytest.mark.slow
@pytest.mark.usefixtures("short_episodes")
def test_a_stage_that_hangs_is_killed_and_tried_again():
    faults = f"plugins: {ROOT / 'tests' / 'faults.py'}\n"
    sweep = tiny_sweep("method=[faulty, ppo]", "faulty.fault=hang once", "eval.splits=train", extra=faults)
    assert "2 done" in cli("run", sweep, env={"HARNESS_STALL_SECONDS": "20"})
    assert "attempt 1 failed: no progress for 20 s" in logs(Store())
