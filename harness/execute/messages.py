"""What a worker tells its supervisor, and what both know of the machine."""

import os
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class Greeting(NamedTuple):
    gpus: int  # on the whole machine
    memory: int  # of the worker's GPU
    device: str  # its label


class Outcome(Enum):
    DONE = auto()
    ELSEWHERE = auto()  # another worker has the stage, or has given it up
    STOPPED = auto()
    CRASHED = auto()
    STORE_FAILED = auto()
    WORKER_FAILED = auto()  # its device is spoilt or full, say, and any of its tasks may be the cause


class Reply(NamedTuple):
    stage: str
    outcome: Outcome
    detail: str = ""
    timed: tuple[int, float] = (0, 0.0)  # steps, updates or evaluations, and the seconds that they took
    failed_speedup: str | None = None  # which spoilt the device, so that later workers leave it out


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def usable_memory() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    available = int(fields["MemAvailable"].split()[0]) << 10
    return min(available, int(os.environ.get("SLURM_MEM_PER_NODE", 0)) << 20 or available)
