"""The record of one trial."""

from dataclasses import dataclass, field

from harness.tune.file import Params


@dataclass
class Trial:
    number: int
    params: Params
    state: str = "running"  # or complete, pruned or failed
    values: list[float] = field(default_factory=list)  # one for each rung passed
    cause: str = ""
