"""What this process may use of its machine: cores, memory and GPUs."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.errors import describe

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup_files(controller: str, name_in_v2: str, name_in_v1: str) -> Iterator[Path]:
    """Those of this process's group and of the groups above it, whose limits hold too."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            name = name_in_v1 if controllers else name_in_v2
            yield from filter(Path.exists, (CGROUPS / controllers / up / name for up in (own, *own.parents)))


def usable_cores() -> int:
    limits = [len(os.sched_getaffinity(0)), int(os.environ.get("SLURM_CPUS_PER_TASK", 0))]
    for path in _cgroup_files("cpu", "cpu.max", "cpu.cfs_quota_us"):
        quota, *period = path.read_text().split()
        if quota.isdigit():  # and not max or -1
            period = period or [path.with_name("cpu.cfs_period_us").read_text()]
            limits.append(math.ceil(int(quota) / int(period[0])))
    return min(filter(None, limits))


def usable_memory() -> int:
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    of_groups = [path.read_text() for path in _cgroup_files("memory", "memory.max", "memory.limit_in_bytes")]
    limits = [
        int(fields["MemAvailable"].split()[0]) << 10,
        int(os.environ.get("SLURM_MEM_PER_NODE", 0)) << 20,
        int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * usable_cores() << 20,
        *(int(text) for text in of_groups if text.strip().isdigit()),
    ]
    return min(filter(None, limits))


def _card_in_sight() -> tuple[str, str] | None:
    """The name of the first card and the version of its driver, whatever torch makes of them."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True)
    name, _, driver = result.stdout.partition("\n")[0].rpartition(", ")
    return (name, driver) if result.returncode == 0 and name else None


def gpu_problem(is_required: bool = False, index: int = 0) -> str | None:
    """Why torch cannot use a GPU that was asked for or that the machine has, and what to install."""
    import torch

    if not (is_required or torch.cuda.is_available() or _card_in_sight()):
        return None
    try:
        torch.ones(1, device=f"cuda:{index}").sum().item()  # a card may be listed and still have no kernels
        return None
    except (RuntimeError, AssertionError) as error:
        cause = describe(error, brief=True)
    name, driver = _card_in_sight() or ("", "")
    major = int(driver.partition(".")[0] or 0)
    if "out of memory" in cause or "busy" in cause:
        advice = "Another process may be using it"
    elif 0 < major < 525:
        advice = "Every supported torch needs driver 525 or later"
    elif 0 < major < 580 or "V100" in name:
        advice = "Install the build for CUDA 12.8, with `pip install torch==2.8.0`"
    else:
        advice = (
            "Install a build for CUDA: `pip install --force-reinstall torch==2.13.0` for driver 580 or "
            "later, "
            "or torch==2.8.0 for an older driver or a V100"
        )
    card = f"the {name} with driver {driver}" if name else "a GPU here, and nvidia-smi shows none"
    instead = "set `gpus: 0` in the profile" if is_required else "set CUDA_VISIBLE_DEVICES=-1"
    return f"torch {torch.__version__} cannot use {card} ({cause}). {advice}. To train on the CPU, {instead}"
