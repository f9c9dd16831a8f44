"""The 26 games of Atari 100k."""

from types import MappingProxyType
from typing import Any

from harness.benchmarks.base import Benchmark, Interface
from harness.stages.specs import Machine

# The scores of random and of human play, from Table 5 of the A-LIX paper.
_RANGES = {
    "alien": (227.8, 7127.7), "amidar": (5.8, 1719.5), "assault": (222.4, 742.0),
    "asterix": (210.0, 8503.3), "bank_heist": (14.2, 753.1), "battle_zone": (2360.0, 37187.5),
    "boxing": (0.1, 12.1), "breakout": (1.7, 30.5), "chopper_command": (811.0, 7387.8),
    "crazy_climber": (10780.5, 35829.4), "demon_attack": (152.1, 1971.0), "freeway": (0.0, 29.6),
    "frostbite": (65.2, 4334.7), "gopher": (257.6, 2412.5), "hero": (1027.0, 30826.4),
    "jamesbond": (29.0, 302.8), "kangaroo": (52.0, 3035.0), "krull": (1598.0, 2665.5),
    "kung_fu_master": (258.5, 22736.3), "ms_pacman": (307.3, 6951.6), "pong": (-20.7, 14.6),
    "private_eye": (24.9, 69571.3), "qbert": (163.9, 13455.0), "road_runner": (11.5, 7845.0),
    "seaquest": (68.4, 42054.7), "up_n_down": (533.4, 11693.2),
}  # fmt: skip


class Atari100k(Benchmark):
    name, games, interface = "atari", tuple(_RANGES), Interface.DISCRETE
    defaults = MappingProxyType({"method": "drq", "steps": 100_000, "flip.prob": 0.1})
    frame = (84, 84, 1)
    step_unit, shortest_published_steps = "agent steps", 100_000
    episodes, episode_steps = 100, 1000
    baseline, usual_scale, scale_name, digits, reports_median = (
        "dqn",
        "benchmark",
        "human-normalised",
        1,
        True,
    )

    def score_range(self, game: str, mode: str = "") -> tuple[float, float]:
        return _RANGES[game]

    def step_seconds(self, machine: Machine) -> float:
        return machine.seconds(cpu=2e-3, gpu=1e-3)

    def open(self, game: str, **options: Any) -> Any:
        from harness.benchmarks.atari.simulator import Atari

        return Atari(game)

    def make_env(self, game: str, *, num_envs: int = 1, seed: int = 0) -> Any:
        from harness.benchmarks.vector import vector_env

        return vector_env(lambda: self.open(game), True, num_envs, seed)


BENCHMARK = Atari100k()
