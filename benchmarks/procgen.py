"""PPO and its methods on Procgen. A GPU runs the paper's sizes, and a CPU rollouts of 32 steps."""

import itertools
import tempfile
import time

from benchmarks.common import ON_GPU, learner_for, own_backend, steady_rate, trained
from harness import METHODS
from harness.execute.machine import usable_cores
from harness.execute.pool import slots_per_gpu
from harness.learn.runtime.backend import Backend
from harness.store import Store

ROLLOUT = 256 if ON_GPU else 32
ONE_RUN = 64 * ROLLOUT * (16 if ON_GPU else 4)  # steps
SLOTS = slots_per_gpu(usable_cores(), 1) if ON_GPU else 2
# The environments; then, for a CPU and a GPU, the rollouts in all and to warm up. InDA distils after five.
_SWEEPS = {"ppo": (64, (3, 1), (10, 2)), "drac": (64, (2, 1), (7, 2)), "inda": (32, (6, 1), (15, 5))}
AUGMENTATIONS = (
    *("black", "crop", "random_conv", "color_jitter", "random_color"),
    *("grayscale", "cutout_color", "cutout", "flip", "rotate"),
)


def _one_run(game: str, *options: str) -> float:
    with trained(*options, game=game, steps=ONE_RUN, ppo__rollout=ROLLOUT) as (store, timed):
        rate = steady_rate(store, "ppo", 2 if ON_GPU else 1)
        print(f"PPO on {' '.join([game, *options])}: {rate:,.0f} steps/s, {timed.peak_gb:.1f} GB")
    return rate


def plain() -> None:
    _one_run("heist", "--plain")


def ppo() -> None:
    for game in ("heist", "jumper"):
        _one_run(game)


def sweeps(games: tuple[str, ...] = ("heist",), methods: tuple[str, ...] = tuple(_SWEEPS)) -> None:
    """Several runs on one device. A GPU gets as many as it takes by default."""
    common = {"augmentation": "crop", "seed": list(range(SLOTS)), "ppo__rollout": ROLLOUT}
    for game, method in itertools.product(games, methods):
        envs, on_cpu, on_gpu = _SWEEPS[method]
        rollouts, warm_up = on_gpu if ON_GPU else on_cpu
        settings = common | {"game": game, "method": method, "steps": envs * ROLLOUT * rollouts}
        with trained("--runs-per-device", SLOTS, **settings) as (store, _):
            print(f"{SLOTS} × {method} on {game}: {steady_rate(store, 'ppo', warm_up):,.0f} steps/s")


def overheads() -> None:
    """A sweep with nothing to learn or to evaluate, and then the same with episodes to play."""
    common = {"seed": list(range(SLOTS)), "steps": 1, "ppo__rollout": 8}
    with trained(**common, game="chaser") as (_, idle):  # whose episodes are short
        print(f"Starting, ending and the least of work for {SLOTS} runs: {idle.seconds:.1f} s")
    with trained(**common, game="heist", eval__episodes=400 if ON_GPU else 16) as (store, timed):
        scores = (score for name in store.stage_names() for score in store.stage(name).scores().values())
        steps = sum(score["agent_steps"] for score in scores)
        print(f"Evaluation: {steps / (timed.seconds - idle.seconds):,.0f} steps/s")


def exda() -> None:
    size = {"exda__frames": 122_880 if ON_GPU else 3840, "exda__epochs": 3, "ppo__rollout": 4}
    with trained(game="heist", method="exda", augmentation="random_conv", steps=64, **size) as (store, timed):
        rate = steady_rate(store, "exda")
        print(
            f"ExDA: {rate:,.1f} updates/s, so 30 epochs take {245_760 / rate:,.0f} s; {timed.peak_gb:.1f} GB"
        )


def memory() -> None:
    """At the paper's sizes, whatever the device."""
    for method, steps in (("ppo", 16_384), ("inda", 5 * 8192)):
        few_epochs = {"ppo__epochs": 1, "da__epochs": 1}
        with trained(game="heist", method=method, augmentation="crop", steps=steps, **few_epochs) as (
            _,
            timed,
        ):
            print(f"{method} at the paper's batch sizes: {timed.peak_gb:.1f} GB of host memory")


def _iteration_seconds(method: str, augmentation: str, backend: Backend, store: Store) -> float:
    sizes = ["ppo.rollout=256"] if ON_GPU else ["ppo.num_envs=32", "ppo.rollout=2", "ppo.minibatches=1"]
    overrides = ["game=heist", f"method={method}", f"augmentation={augmentation}"]
    overrides += ["da.interval=1", "ucb.identity_arm=false", "ucb_drac.identity_arm=false", "exda.frames=120"]
    learner = learner_for([*overrides, *sizes], store, backend)
    times = []
    for _ in range(6 if ON_GPU else 3):
        began = time.perf_counter()
        learner.advance(10**12)
        times.append(time.perf_counter() - began)
    return min(times)


def methods() -> None:
    """Each method with each augmentation, in one process, as a percentage above the method's cheapest."""
    backend = own_backend()
    chosen = [
        name for name, entry in METHODS["procgen"].items() if entry.augments and not entry.target._distils
    ]
    print("| Method |", " | ".join(AUGMENTATIONS), "|")
    with tempfile.TemporaryDirectory() as folder, backend.own_stream():
        for method in (*chosen, "exda"):
            rounds = [  # far apart in time, since a shared processor has slow spells
                [_iteration_seconds(method, name, backend, Store(folder)) for name in AUGMENTATIONS]
                for _ in range(1 if ON_GPU else 3)
            ]
            times = [min(column) for column in zip(*rounds, strict=True)]
            print(
                f"| {method} |",
                " | ".join(f"{seconds / min(times) - 1:.0%}" for seconds in times),
                "|",
                flush=True,
            )
