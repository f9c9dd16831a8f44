"""python -m benchmarks [NAME ...]"""

import argparse
from functools import partial

from benchmarks import cleanrl, disk_load, engine, network, off_policy, procgen, profile, scale, sharing
from harness.errors import choose

parser = argparse.ArgumentParser(
    prog="python -m benchmarks", description="Measure what docs/speed.md reports."
)
parser.add_argument("names", nargs="*", help="by default all of them")
parser.add_argument("--cleanrl", metavar="COMMAND", help="how to start your copy of CleanRL's ppo_procgen.py")
arguments = parser.parse_args()
BENCHMARKS = {
    "ppo": procgen.ppo,
    "cleanrl": partial(cleanrl.cleanrl, arguments.cleanrl),
    "plain": procgen.plain,
    "ppo-sweep": partial(procgen.sweeps, methods=("ppo",)),
    "sweeps": partial(procgen.sweeps, methods=("drac", "inda")),
    "jumper-sweeps": partial(procgen.sweeps, games=("jumper",)),
    "overheads": procgen.overheads,
    "exda": procgen.exda,
    "memory": procgen.memory,
    "drq": partial(off_policy.dmc, "drq"),
    "off-policy": off_policy.off_policy,
    "sac-learns": off_policy.sac_learns,
    "scale": scale.scale,
    "sharing": sharing.sharing,
    "sharing-large": partial(sharing.sharing, "seed=0..49"),
    "disk-load": disk_load.disk_load,
    # These come last, since they raise this process's memory, which its children then report.
    "engine": engine.engine,
    "network": network.network,
    "profile": profile.profile,
    "methods": procgen.methods,
}
for name in [choose(name, BENCHMARKS, "benchmark") for name in arguments.names] or BENCHMARKS:
    print(f"## {name}", flush=True)
    BENCHMARKS[name]()
