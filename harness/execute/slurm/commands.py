"""Calls to Slurm. Jobs are found by name, so none is lost if a submission is cut short."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.store.launches import Launch

# Slurm's own settings for its clients stay; what describes an allocation must not leak into new jobs.
_PREFIXES = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_")
_OF_A_JOB = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "MUJOCO_EGL_DEVICE_ID")
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class SlurmError(InputError):
    """Slurm refused, or could not be reached."""


class Job(NamedTuple):
    id: str
    state: str
    reason: str


@contextmanager
def outside_the_allocation() -> Iterator[None]:
    names = [name for name in os.environ if name.startswith(_PREFIXES) or name in _OF_A_JOB]
    hidden = {name: os.environ.pop(name) for name in names if name not in _KEPT}
    try:
        yield
    finally:
        os.environ.update(hidden)


def call(*command: str, conf: str | None = None) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    env |= {"SLURM_CONF": conf} if conf else {}
    try:
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]} is not available here ({type(error).__name__})") from None
    if result.returncode:
        raise SlurmError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def queue(launches: Iterable[Launch]) -> dict[Launch, list[Job]]:
    """The jobs that each launch has waiting or running: one call for each cluster."""
    clusters: dict[str | None, dict[str, Launch]] = {}
    for launch in launches:
        if "profile" in (record := launch.record):
            clusters.setdefault(record["slurm_conf"], {})[launch.job_name] = launch
    jobs: dict[Launch, list[Job]] = {}
    for conf, named in clusters.items():
        if conf and not Path(conf).is_file():
            continue  # that cluster is gone, and a client without its file would search DNS for another
        options = ["--noheader", "--array", "--all", "--format=%j|%i|%T|%r", f"--name={','.join(named)}"]
        for line in call("squeue", *options, conf=conf).splitlines():
            name, *fields = line.split("|", 3)
            jobs.setdefault(named[name], []).append(Job(*fields))
    return jobs


def cancel(launch: Launch, *filters: str) -> None:
    call("scancel", f"--name={launch.job_name}", *filters, conf=launch.record["slurm_conf"])
