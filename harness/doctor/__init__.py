"""Checks of the installation. Each returns what it found, or raises with how to mend it."""

import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness.errors import StageError
from harness.execute.machine import gpu_problem
from harness.execute.slurm import commands
from harness.store import Store, locks


class Absent(Exception):
    """Something optional is not there."""


def _torch(store: Store) -> str:
    import torch

    return f"torch {torch.__version__} on Python {sys.version.split()[0]}"


def _gpu(store: Store) -> str:
    import torch

    if not torch.cuda.is_available():
        if problem := gpu_problem():
            raise StageError(problem)
        raise Absent("none is visible, so training uses the CPU; on a login node that is expected")
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):  # as Triton looks
        raise StageError("compiling for the GPU needs a C compiler: install gcc, or run with --plain")
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").is_file():
        raise StageError("compiling for the GPU needs Python.h: install python3-dev, or run with --plain")
    if problem := gpu_problem():
        raise StageError(problem)
    return f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}"


def _procgen(store: Store) -> str:
    from harness.benchmarks.procgen.vector import make_env

    make_env("heist").step([0])  # type: ignore[arg-type]
    return "Heist runs"


def _rendering(store: Store) -> str:
    import torch

    from harness.benchmarks.dmc import rendering

    return "MuJoCo renders with " + rendering.prepare(0 if torch.cuda.is_available() else None)


def _atari(store: Store) -> str:
    from harness.benchmarks.atari.simulator import Atari

    Atari("pong").reset(0)
    return "Pong runs"


def _store(store: Store) -> str:
    folder = next(path for path in (store.root, *store.root.parents) if path.exists())
    with tempfile.TemporaryDirectory(dir=folder) as scratch, locks.lock(Path(scratch, "lock")):
        if not locks.is_locked(Path(scratch, "lock")):
            raise StageError(f"locks do not work in {folder}; put the store on another disk")
    return f"{shutil.disk_usage(folder).free / 1e9:.0f} GB free at {folder}, and locks work"


def _slurm(store: Store) -> str:
    if not shutil.which("sbatch"):
        raise Absent("sbatch is not on PATH; --slurm needs a login node")
    usual = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
    if not any(Path(path).is_file() for path in (os.environ.get("SLURM_CONF", ""), *usual)):
        raise Absent("it is installed, but no slurm.conf was found; set SLURM_CONF to check it")
    return "partitions: " + " ".join(commands.call("sinfo", "--noheader", "--format=%P").split())


def _latex(store: Store) -> str:
    if not shutil.which("pdflatex"):
        raise Absent("install texlive-latex-recommended to compile paper.tex; index.html needs nothing")
    return "pdflatex is on PATH"


CHECKS: dict[str, Callable[[Store], str]] = {
    "Install": _torch,
    "GPU": _gpu,
    "Procgen": _procgen,
    "Rendering": _rendering,
    "Atari": _atari,
    "Store": _store,
    "Slurm": _slurm,
    "LaTeX": _latex,
}


def examine(checks: Mapping[str, Callable[[Store], str]], store: Store) -> Iterator[tuple[str, str, str]]:
    """Each check's verdict, name and finding."""
    for name, check in checks.items():
        try:
            yield "ok", name, check(store)
        except Absent as error:
            yield "absent", name, str(error)
        except Exception as error:
            yield "BROKEN", name, f"{error}{'; reinstall this package' * isinstance(error, ImportError)}"
