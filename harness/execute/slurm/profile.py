"""A site's profile: what each job asks for."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from harness import shipped
from harness.errors import InputError
from harness.execute.pool import slots_per_gpu
from harness.settings.values import Count, Whole, as_list
from harness.sweep import document


def parse_minutes(value: object) -> int:
    """A time limit in one of Slurm's forms, or as in 90m, 12h or 2d."""
    text = str(value).strip().lower()
    if short := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *(|m|min|h|d)", text):
        minutes = float(short[1]) * {"h": 60, "d": 1440}.get(short[2], 1)
    elif clock := re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,6})(?::(\d\d))?(?::(\d\d))?", text):
        days, hours, mins, secs = (int(part or 0) for part in clock.groups())
        if not (clock[1] or clock[4]):
            raise ValueError(
                f"Slurm would read '{value}' as minutes and seconds; write it like 12:00:00 or 12h"
            )
        minutes = days * 1440 + hours * 60 + mins + secs / 60
    else:
        minutes = 0
    if minutes < 1:
        raise ValueError(f"expected at least a minute, as in 90m, 12h, 12:00:00 or 1-00:00:00, not '{value}'")
    return math.ceil(minutes)


def _parse_memory(value: object) -> str:
    if not (match := re.fullmatch(r"(\d{1,9}) *([MGT])(?:I?B)?", str(value).strip().upper())):
        raise ValueError(f"expected a size with its unit, as in 32G, not '{value}'")
    return match[1] + match[2]


Word = Annotated[str, Field(pattern=r"^[^\n\r]*$")]  # each goes on one line of the job script
Option = Annotated[str, Field(pattern=r"^[a-z][\w-]*$")]


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True)

    partition: Word | None = None
    account: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None
    gpus: Whole = 1
    gpu_type: Word | None = None
    cpus: Count = 16
    memory: Annotated[str, BeforeValidator(_parse_memory)] = "32G"
    time: Annotated[int, BeforeValidator(parse_minutes)] = 12 * 60
    setup: Annotated[list[str], BeforeValidator(as_list)] = []
    max_jobs: Annotated[Count, Field(le=10_000)] = 16
    runs_per_gpu: Count | None = None
    sbatch: Annotated[dict[Option, Word | None], BeforeValidator(lambda v: v or {})] = {}
    needs_slurm_conf: bool = False

    @property
    def slots(self) -> int:
        """About how many stages one job works on at a time."""
        if self.runs_per_gpu:
            return self.runs_per_gpu * max(self.gpus, 1)
        return self.gpus * slots_per_gpu(self.cpus, self.gpus) if self.gpus else self.cpus

    def parameters(self) -> dict[str, Any]:
        """As submitit takes them."""
        gres = ":".join(filter(None, ("gpu", self.gpu_type, str(self.gpus)))) if self.gpus else None
        return {
            **self.model_dump(include={"partition", "account", "qos", "constraint", "time"}),
            "gres": gres,
            "cpus_per_task": self.cpus,
            "mem": self.memory,
            "ntasks_per_node": 1,
            "signal_delay_s": min(120, self.time * 10),
            "array_parallelism": self.max_jobs,
            "srun_args": [f"--cpus-per-task={self.cpus}"],  # srun does not inherit it from Slurm 22.05 on
            "stderr_to_stdout": True,
            "wckey": None,
        }


def load_profile(name: str | Path) -> Profile:
    profile = document.read(shipped.locate(name, "slurm")).validate(Profile)
    # Without a configuration, Slurm's commands ask DNS for a controller and might find a real one.
    if profile.needs_slurm_conf and not Path(os.environ.get("SLURM_CONF", "")).is_file():
        raise InputError(f"profile {name} needs SLURM_CONF; start the test cluster with slurm/test-cluster")
    return profile
