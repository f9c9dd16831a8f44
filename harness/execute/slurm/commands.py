"""Calls to Slurm. Jobs are found by name, so none is lost if a submission is cut short."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.store.launches import Launch

# What describes an allocation must not leak into new jobs, but the settings of Slurm's clients stay.
# The job script hands these patterns to grep.
OF_AN_ALLOCATION = (
    "^((SLURM|SLURMD|SRUN|SUBMITIT)_.*|CUDA_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|MUJOCO_EGL_DEVICE_ID)$"
)
OF_THE_CLIENT = "^SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT)$"
NEVER_STARTS_HINT = "compare the profile's time, cores and memory with the site's limits"
_NEVER_STARTS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|InvalidQOS|(Account|QOS)NotAllowed"
    r"|DependencyNeverSatisfied|(Assoc|QOS)Max\w*Per(Job|Node)\w*|Max(Cpu|Mem)PerLimit|QOSMin\w+"
)


class SlurmError(InputError):
    """Slurm refused, or could not be reached."""


class Job(NamedTuple):
    id: str
    state: str
    partitions: str
    reason: str

    @property
    def can_never_start(self) -> bool:
        """Of a job that may run in several partitions, the reason describes only one."""
        return (
            self.state == "PENDING"
            and "," not in self.partitions
            and bool(_NEVER_STARTS.fullmatch(self.reason))
        )


def outside_the_allocation() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if re.match(OF_THE_CLIENT, name) or not re.match(OF_AN_ALLOCATION, name)
    }


def call(*command: str, conf: str | None = None, env: Mapping[str, str] = os.environ) -> str:
    env = {name: value for name, value in env.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    env |= {"SLURM_CONF": conf} if conf else {}
    try:
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    except FileNotFoundError:
        raise SlurmError(f"{command[0]} is not on PATH; run this on a login node") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} timed out") from None
    if result.returncode:
        said = (line.removeprefix(f"{command[0]}: error: ") for line in result.stderr.strip().splitlines())
        raise SlurmError(f"{command[0]} failed: {'; '.join(said)}")
    return result.stdout


def cluster_flags(clusters: str | None) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


def queue(launches: Iterable[Launch]) -> dict[Launch, list[Job]]:
    """The jobs that each launch has waiting or running: one call for each cluster."""
    sites: dict[tuple[str | None, str | None], dict[str, Launch]] = {}
    for launch in launches:
        if "profile" in (record := launch.record):
            sites.setdefault((record["slurm_conf"], record.get("clusters")), {})[launch.job_name] = launch
    jobs: dict[Launch, list[Job]] = {}
    for (conf, clusters), named in sites.items():
        if conf and not Path(conf).is_file():
            continue  # that cluster is gone, and a client without its file would search DNS for another
        options = ["--noheader", "--array", "--all", "--format=%j|%i|%T|%P|%r", f"--name={','.join(named)}"]
        for line in call("squeue", *options, *cluster_flags(clusters), conf=conf).splitlines():
            name, *fields = line.split("|", 4)
            if name in named:  # and not the heading of a cluster
                jobs.setdefault(named[name], []).append(Job(*fields))
    return jobs


def cancel(launch: Launch, *filters: str) -> None:
    record = launch.record
    for cluster in (record.get("clusters") or "").split(","):  # scancel takes one at a time
        flags = (f"--name={launch.job_name}", *filters, *cluster_flags(cluster))
        call("scancel", *flags, conf=record["slurm_conf"])
