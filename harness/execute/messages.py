"""What a worker tells its supervisor."""

import os
from enum import Enum, auto
from typing import NamedTuple

STALL_SECONDS = float(os.environ.get("HARNESS_STALL_SECONDS", 30 * 60))
PULSE_SECONDS = min(5, STALL_SECONDS / 10)


class Greeting(NamedTuple):
    gpus: int  # on the whole machine
    memory: int  # of the worker's GPU
    device: str  # its label
    problem: str | None = None  # why it cannot use its GPU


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


class Pulse(NamedTuple):
    active: list[str]  # the stages that have made progress since the last pulse
