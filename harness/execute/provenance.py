"""Records what did each part of a stage's work."""

import os
import platform
from functools import cache
from importlib import metadata
from typing import Any

from harness import shipped
from harness.learn.runtime.backend import Backend
from harness.store.folder import now

_LIBRARIES = ("torch", "triton", "numpy", "procgen", "procgen-mirror", "dm_control", "mujoco", "ale-py")


@cache
def _software() -> dict[str, Any]:
    versions = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    return {
        "commit": shipped.commit(),
        "code": shipped.code_digest(),
        "python": platform.python_version(),
        **versions,
    }


def provenance(backend: Backend) -> dict[str, Any]:
    machine = {"host": platform.node(), "slurm_job": os.environ.get("SLURM_JOB_ID"), "device": backend.name}
    numerics = {"path": backend.path, "bfloat16": backend.dtype.itemsize == 2}
    return {"time": now()} | machine | numerics | _software()
