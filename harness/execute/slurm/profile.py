"""A site's profile: what each job asks for."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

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
Options = Annotated[dict[Option, Word | None], BeforeValidator(lambda value: value or {})]

# Options of sbatch that ask for the same thing. A site's own replaces ours from the same family.
_GPUS = {"gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"}
_FAMILIES = (
    _GPUS,
    {"mem", "mem-per-cpu", "mem-per-gpu"},
    {"cpus-per-task", "cpus-per-gpu"},
    {"ntasks", "ntasks-per-node", "ntasks-per-gpu"},
    {"requeue", "no-requeue"},
    {"clusters", "cluster"},
)
# sbatch's variables are named after its options, but for these.
_OPTION_OF_VARIABLE = {"timelimit": "time", "mem-per-node": "mem", "array-inx": "array"}
_RESERVED = ("job-name", "array", "wait")  # jobs are found by their name, and submitted in arrays


def _family(option: str) -> set[str]:
    return next((family for family in _FAMILIES if option in family), {option})


def _flags(options: dict[str, str | None]) -> dict[str, str | bool]:
    """An option with no value is a plain flag, and `false` leaves it out."""
    words = {"true": True, "false": False}
    return {
        name.replace("_", "-"): True if value is None else words.get(value.lower(), value)
        for name, value in options.items()
    }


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
    sbatch: Options = {}
    srun: Options = {}
    wrapper: Word | None = None
    python: Word | None = None
    needs_slurm_conf: bool = False

    @field_validator("sbatch")
    @classmethod
    def _spares_our_options(cls, options: dict[str, str | None]) -> dict[str, str | None]:
        if taken := [name for name in _flags(options) if name in _RESERVED]:
            raise ValueError(f"the harness needs {taken[0]} for itself; leave it out")
        return options

    @property
    def slots(self) -> int:
        """About how many stages one job works on at a time."""
        if self.runs_per_gpu:
            return self.runs_per_gpu * max(self.gpus, 1)
        return self.gpus * slots_per_gpu(self.cpus, self.gpus) if self.gpus else self.cpus

    def sbatch_options(self) -> dict[str, str | bool]:
        """Ours and the site's. One that is False is left out of the script."""
        site = _flags(self.sbatch)
        minutes = self.time
        with suppress(ValueError):
            minutes = parse_minutes(site.get("time"))
        ours: dict[str, Any] = {
            **self.model_dump(include={"partition", "account", "qos", "constraint", "time"}),
            "gres": ":".join(filter(None, ("gpu", self.gpu_type, str(self.gpus)))) if self.gpus else None,
            "cpus-per-task": self.cpus,
            "mem": self.memory,
            "ntasks-per-node": 1,
            "signal": f"USR2@{min(120, minutes * 10)}",
            "requeue": True,
        }
        replaced = {option for name, value in site.items() if value for option in _family(name)}
        return {
            name: False if name in replaced else value if value is True else str(value)
            for name, value in ours.items()
            if value is not None
        } | site

    def srun_flags(self) -> list[str]:
        # srun does not inherit the cores from Slurm 22.05 on.
        options = {"cpus-per-task": self.sbatch_options()["cpus-per-task"]} | _flags(self.srun)
        return [f"--{name}" + f"={value}" * (value is not True) for name, value in options.items() if value]

    @property
    def wants_gpu(self) -> bool:
        asked = (
            f"{name}={value}" for name, value in self.sbatch_options().items() if name in _GPUS and value
        )
        return self.gpus > 0 or any("gpu" in option for option in asked)

    def overrules(self, variable: str) -> bool:
        """Whether an environment variable would beat this profile, and so must be kept from sbatch."""
        option = variable.removeprefix("SBATCH_").lower().replace("_", "-")
        decided = {*self.sbatch_options(), *_RESERVED, "gres", "output", "error", "open-mode"}
        return variable.startswith("SBATCH_") and bool(
            _family(_OPTION_OF_VARIABLE.get(option, option)) & decided
        )

    @property
    def clusters(self) -> str | None:
        """Where the jobs go, if that is not the local cluster."""
        options = self.sbatch_options()
        exported = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")
        return str(options.get("clusters", options.get("cluster", exported)) or "") or None


def load_profile(name: str | Path) -> Profile:
    profile = document.read(shipped.locate(name, "slurm")).validate(Profile)
    # Without a configuration, Slurm's commands ask DNS for a controller and might find a real one.
    if profile.needs_slurm_conf and not Path(os.environ.get("SLURM_CONF", "")).is_file():
        raise InputError(f"profile {name} needs SLURM_CONF; start the test cluster with slurm/test-cluster")
    return profile
