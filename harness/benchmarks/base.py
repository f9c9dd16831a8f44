"""What the harness needs to know of a benchmark. A benchmark's folder has one subclass of `Benchmark`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.settings.fields import Section
from harness.stages.specs import Machine

if TYPE_CHECKING:
    from harness.plan.reader import Reader

NO_MODE = "default"


def require_whole(least: int, **values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


class Interface(Enum):
    """How its simulator is stepped, which decides the algorithms that run on it."""

    BATCHED = "many environments with discrete actions"
    CONTINUOUS = "one environment with continuous actions"
    DISCRETE = "one environment with discrete actions"


@dataclass(frozen=True)
class WorldSpec:
    """What a batch of environments shows."""

    game: str
    mode: str
    split: str
    first_level: int
    levels: int


class Benchmark:
    name: str
    games: tuple[str, ...]
    interface: Interface
    defaults: Mapping[str, Any] = MappingProxyType({})  # of settings, where they differ from the general ones
    sections: tuple[type[Section], ...] = ()  # its own settings
    splits: tuple[str, ...] = ("train",)
    optional_splits: tuple[str, ...] = ()  # which `all` leaves out
    tuning_defaults: Mapping[str, Any] = MappingProxyType({})  # which keep a study off the final test levels
    has_modes = False

    frame: tuple[int, int, int]  # height, width and channels
    actions = 0  # how many there are, if all games have the same
    step_unit: str
    shortest_published_steps: int
    episodes: int  # behind a final score
    curve_episodes = 10
    episode_steps: int  # roughly, for estimates of time

    baseline: str  # its method without augmentation
    usual_scale = "none"  # of averages in reports: ppo, benchmark or none
    scale_name: str
    digits: int  # of its scores in tables
    reports_median = False

    def score_range(self, game: str, mode: str = "") -> tuple[float, float]:
        """The scores that count as 0 and 1 on its own scale."""
        raise NotImplementedError

    def step_seconds(self, machine: Machine) -> float:
        """The simulator's time for one step of the agent."""
        raise NotImplementedError

    def open(self, game: str, **options: Any) -> Any:
        """Start the simulator, whose module only this imports. The interface decides the options."""
        raise NotImplementedError

    def make_env(self, game: str, *arguments: Any, **options: Any) -> Any:
        """The game as a Gymnasium vector environment, for users."""
        raise NotImplementedError

    def splits_of(self, game: str, mode: str) -> tuple[str, ...]:
        return self.splits

    def final_episodes(self, split: str) -> int:
        return self.episodes

    def action_repeat(self, game: str) -> int:
        return 1

    def plan_split_files(self, s: "Reader", split: str) -> str | None:
        """The fingerprint of the user's files for one of the optional splits, if it has any."""
        return None

    def split_note(self, split: str, settings: Mapping[str, str]) -> str | None:
        """What a table must say about scores on a split, given the settings that their runs changed."""
        return None

    def resolved_settings(self, game: str, used: Mapping[str, str]) -> dict[str, str]:
        """The values of those settings whose default is the benchmark's to choose."""
        return {}

    def plan_world(self, s: "Reader", mode: str, split: str) -> WorldSpec:
        return WorldSpec(s.game, mode, split, 0, 0)
