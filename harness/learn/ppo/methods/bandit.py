"""The upper-confidence-bound choice among augmentations."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from harness.settings.fields import Role, Section
from harness.settings.values import Names
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.plan.reader import Reader


class Arms(Section, name="ucb"):
    arms: Annotated[
        Names | None,
        Role.AUGMENTATIONS,
        Role.LIST,
        Role.DESIGN,
        "The bandit's augmentations. By default the run's own.",
    ] = None


def plan_arms(s: "Reader", method: str, key: str, identity: bool) -> tuple[Component, ...]:
    first, *others = s.augmentations(key if s.peek("ucb.arms") is None else "ucb.arms", method)
    return first, *[Component("identity", {})] * identity, *others  # second, as in both of the paper's lists


class Ucb:
    """While its count of rounds is below `adapt_rounds`, it sets `c` so that the worst arm can be chosen."""

    def __init__(self, arms: int, window: int, first_arm: int, c: float = 0.0, adapt_rounds: int = 0) -> None:
        self.window, self.adapt_rounds = window, adapt_rounds
        self.arm, self.c, self.rounds = first_arm, c, 1
        self.counts = [1] * arms
        self.gains: list[list[float]] = [[] for _ in range(arms)]

    def play(self, gain: float) -> int:
        """Credit the arm chosen last time, and choose the next."""
        self.rounds += 1
        self.counts[self.arm] += 1
        self.gains[self.arm] = [*self.gains[self.arm], gain][-self.window :]
        means = [sum(gains) / max(len(gains), 1) for gains in self.gains]
        spread = math.sqrt(math.log(self.rounds))
        if self.rounds < self.adapt_rounds:
            best, worst = means.index(max(means)), means.index(min(means))
            floor = (self.window - 1) ** -0.5 - self.window**-0.5
            lead = max(self.counts[worst] ** -0.5 - self.counts[best] ** -0.5, floor)
            self.c = 1.01 * (means[best] - means[worst]) / (spread * lead)
        bounds = [
            mean + self.c * spread * count**-0.5 for mean, count in zip(means, self.counts, strict=True)
        ]
        self.arm = bounds.index(max(bounds))
        return self.arm

    def state_dict(self) -> dict[str, Any]:
        return vars(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
