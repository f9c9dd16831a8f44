"""Procgen's engine alone, under random actions. No rollout can be faster, whatever the network runs on."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.procgen import SLOTS
from harness.benchmarks.procgen import worlds
from harness.benchmarks.procgen.simulator import ACTIONS, Procgen
from harness.execute.machine import usable_cores

ENVIRONMENTS, SECONDS = 64, 1.0


def _rate(envs: Procgen) -> float:
    rng, steps, began = np.random.default_rng(0), 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < SECONDS:
        envs.step(rng.integers(ACTIONS, size=envs.count))
        steps += envs.count
    return steps / seconds


def _total_rate(game: str, runs: int, threads: int) -> float:
    """Each run steps its own engine from its own thread, as the runs that share a GPU do."""
    world = worlds.world(game, "easybg", "train")
    engines = [Procgen(world, ENVIRONMENTS, seed, threads) for seed in range(runs)]
    with ThreadPoolExecutor(runs) as pool:
        return sum(pool.map(_rate, engines))


def engine() -> None:
    counts = [threads for threads in (0, 1, 2, 4, 8, 16) if threads <= 2 * usable_cores()]
    print("| Steps/s in all, by the threads of each engine |", " | ".join(map(str, counts)), "|")
    for game in ("heist", "jumper"):
        for runs in sorted({1, SLOTS}):
            rates = (f"{_total_rate(game, runs, threads):,.0f}" for threads in counts)
            print(f"| {runs} × {game} |", " | ".join(rates), "|", flush=True)
