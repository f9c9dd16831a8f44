"""Checks that SAC and DQN make while planning."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.plan.reader import Reader


def refuse_late_start(s: "Reader") -> None:
    if s.peek("start.steps"):
        raise s.error(
            "start.steps", f"start.steps is for Procgen methods, and {s.game} is not a Procgen game"
        )


def check_split(s: "Reader", split: str) -> None:
    if split not in s.benchmark.splits:
        raise s.error(
            "eval.splits", f"{s.game} has only the split {', '.join(s.benchmark.splits)}, not {split}"
        )
