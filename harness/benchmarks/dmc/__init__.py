"""Twenty tasks of the DeepMind Control Suite."""

from types import MappingProxyType
from typing import Any

from harness.benchmarks.base import Benchmark, Interface, require_whole
from harness.stages.specs import Machine

ACTION_REPEATS = {
    "ball_in_cup_catch": 4,
    "cartpole_swingup": 8,
    "cheetah_run": 4,
    "reacher_easy": 4,
    **dict.fromkeys(("finger_spin", "finger_turn_easy", "finger_turn_hard", "pendulum_swingup"), 2),
    **dict.fromkeys(("cartpole_balance", "cartpole_balance_sparse", "cartpole_swingup_sparse"), 2),
    **dict.fromkeys(("hopper_hop", "hopper_stand", "quadruped_run", "quadruped_walk", "reacher_hard"), 2),
    **dict.fromkeys(("acrobot_swingup", "walker_run", "walker_stand", "walker_walk"), 2),
}


class DeepMindControl(Benchmark):
    name, games, interface = "dmc", tuple(ACTION_REPEATS), Interface.CONTINUOUS
    defaults = MappingProxyType(
        {"method": "drq", "steps": 500_000, "random_conv.range": "float", "flip.prob": 0.1}
    )
    frame = (84, 84, 3)
    step_unit, shortest_published_steps = "simulator steps", 100_000
    episodes, episode_steps = 10, 1000
    baseline, scale_name, digits = "sac", "divided by 1,000", 0

    def score_range(self, game: str) -> tuple[float, float]:
        return 0, 1000

    def step_seconds(self, machine: Machine) -> float:
        return machine.seconds(cpu=0.012, gpu=1e-3)

    def open(self, game: str, **options: Any) -> Any:
        from harness.benchmarks.dmc.simulator import Dmc

        return Dmc(game, **options)

    def make_env(
        self, game: str, *, num_envs: int = 1, seed: int = 0, action_repeat: int | None = None, side: int = 84
    ) -> Any:
        from harness.benchmarks.vector import vector_env

        repeat = self.action_repeat(game) if action_repeat is None else action_repeat
        require_whole(1, action_repeat=repeat)
        require_whole(0, side=side)
        return vector_env(lambda: self.open(game, repeat=repeat, side=side), False, num_envs, seed)

    def action_repeat(self, game: str) -> int:
        return ACTION_REPEATS[game]


BENCHMARK = DeepMindControl()
