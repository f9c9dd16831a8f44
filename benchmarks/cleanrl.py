"""The peer: a copy of CleanRL's `ppo_procgen.py` that the user has installed."""

import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import ON_GPU, overlapping_rate
from benchmarks.procgen import ROLLOUT

ROLLOUTS = 4


def _progress(command: str) -> np.ndarray:
    """The time and the steps at the end of each iteration. Its own figure would count its start-up."""
    size = 64 * ROLLOUT
    options = ["--env-id=heist", f"--num-steps={ROLLOUT}", f"--total-timesteps={size * ROLLOUTS}"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            ["env", "PYTHONUNBUFFERED=1", *shlex.split(command), *options],
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
        ) as peer,
    ):
        times = [time.time() for line in peer.stdout if line.startswith("SPS:")]
    if peer.returncode:
        raise SystemExit(f"{command} failed")
    return np.array([times, size * np.arange(len(times))])


def cleanrl(command: str | None) -> None:
    if not command:
        print('Skipped: give --cleanrl "python /path/to/ppo_procgen.py"')
        return
    for count in (1, 4) if ON_GPU else (1,):
        with ThreadPoolExecutor(count) as pool:
            logs = list(pool.map(_progress, [command] * count))
        print(f"{count} × CleanRL on heist: {overlapping_rate(logs):,.0f} steps/s")
