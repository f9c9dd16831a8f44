"""Twenty tasks of the DeepMind Control Suite."""

import io
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from harness.benchmarks.base import Benchmark, Interface, require_whole
from harness.benchmarks.dmc import splits as tests
from harness.errors import InputError, choose
from harness.settings.data import UserData
from harness.stages.specs import Machine

if TYPE_CHECKING:
    from harness.plan.reader import Reader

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
_FILES: dict[str, Any] = tests.SplitFiles.settings


def _check_split(game: str, split: str, files: object, key: str) -> None:
    if split in tests.VIDEOS and not files:
        raise InputError(f"{split} needs a folder of videos; name it with {key}")
    if files and split not in _FILES:
        raise InputError(f"{split} takes no files")
    if "shift" in split and tests.domain_of(game) not in tests.CAMERA_RANGES:
        raise InputError(f"{split} is defined only for {', '.join(tests.CAMERA_RANGES)}, and not for {game}")


class DeepMindControl(Benchmark):
    name, games, interface = "dmc", tuple(ACTION_REPEATS), Interface.CONTINUOUS
    defaults = MappingProxyType(
        {"method": "drq", "steps": 500_000, "random_conv.range": "float", "flip.prob": 0.1}
    )
    sections, optional_splits = (tests.SplitFiles,), (*tests.COLOURS, *tests.VIDEOS, *tests.CAMERAS)
    frame = (84, 84, 3)
    step_unit, shortest_published_steps = "simulator steps", 100_000
    episodes, episode_steps = 10, 1000
    baseline, scale_name, digits = "sac", "divided by 1,000", 0

    def score_range(self, game: str, mode: str = "") -> tuple[float, float]:
        return 0, 1000

    def step_seconds(self, machine: Machine) -> float:
        return machine.seconds(cpu=0.012, gpu=1e-3)

    def open(self, game: str, **options: Any) -> Any:
        if "split" in options:
            from harness.benchmarks.dmc.scenes import Scene

            return Scene(game, **options)
        from harness.benchmarks.dmc.simulator import Dmc

        return Dmc(game, **options)

    def make_env(
        self,
        game: str,
        *,
        split: str = "train",
        files: str | Path | None = None,
        num_envs: int = 1,
        seed: int = 0,
        action_repeat: int | None = None,
        side: int = 84,
    ) -> Any:
        from harness.benchmarks.vector import vector_env

        repeat = self.action_repeat(game) if action_repeat is None else action_repeat
        options: dict[str, Any] = {"repeat": repeat, "side": side}
        require_whole(1, action_repeat=repeat)
        if (split := choose(split, (*self.splits, *self.optional_splits), "split")) != "train":
            _check_split(game, split, files, "files")
            paths = UserData.read(Path(files), _FILES[split].data_kind).files if files else ()
            options |= {"split": split, "files": [io.BytesIO(path.read_bytes()) for path in paths]}
        require_whole(int(split != "train"), side=side)
        return vector_env(lambda: self.open(game, **options), False, num_envs, seed)

    def plan_split_files(self, s: "Reader", split: str) -> str | None:
        files = s.get(f"eval.{split}") if split in _FILES else None
        with s.blame("eval.splits"):
            _check_split(s.game, split, files, f"eval.{split}")
        return files

    def split_note(self, split: str, settings: Mapping[str, str]) -> str | None:
        if split in tests.COLOURS and f"eval.{split}" not in settings:
            return "Colours are not the benchmark's own, but drawn from a distribution fitted to them."
        return None

    def resolved_settings(self, game: str, used: Mapping[str, str]) -> dict[str, str]:
        is_open = used.get("sac.action_repeat") == "null"
        return {"sac.action_repeat": str(ACTION_REPEATS[game])} if is_open else {}

    def action_repeat(self, game: str) -> int:
        return ACTION_REPEATS[game]


BENCHMARK = DeepMindControl()
