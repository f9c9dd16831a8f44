"""Checks that SAC and DQN make while planning."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.plan.reader import Reader


def refuse_late_start(s: "Reader") -> None:
    if s.peek("start.steps"):
        raise s.error(
            "start.steps", f"start.steps is for Procgen methods, and {s.game} is not a Procgen game"
        )


def check_n_step(s: "Reader", settings: Any) -> None:
    if min(settings.warmup_agent_steps, settings.replay) < settings.n_step:
        name = settings.section
        raise s.error(
            f"{name}.n_step", f"{name}.warmup_agent_steps and {name}.replay must be at least {name}.n_step"
        )


def check_split(s: "Reader", split: str) -> None:
    if split not in (known := (*s.benchmark.splits, *s.benchmark.optional_splits)):
        raise s.error("eval.splits", f"{s.game} has only the split {', '.join(known)}, not {split}")
