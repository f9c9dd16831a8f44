"""Builds an environment from conda-forge, for a machine that lacks a supported Python or a system library.

It needs no root and no conda: `python make_environment.py FOLDER`, with py-rattler installed.
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

# Procgen needs glib and libGL. MuJoCo draws on a CPU with OSMesa, which Mesa dropped in 25.1.
PACKAGES = ["python 3.11.*", "pip", "libglib", "libgl", "mesalib <25.1"]


async def make(folder: Path) -> None:
    records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(make(Path(sys.argv[1]).absolute()))
