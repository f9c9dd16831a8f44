"""What has to stand on the face of a table or figure."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from harness.report.dataset import Configuration
from harness.report.labels import game_name, listed, plain, readable

Place = tuple[str, str]  # a column's label, and a game


@dataclass
class Caveats:
    of_a_paper: bool  # whether it stands for a published table or figure, and so for that one's budget
    shortened: set[int] = field(default_factory=set)  # the steps of such runs
    budgets: dict[tuple[int, str], set[Place]] = field(default_factory=lambda: defaultdict(set))
    settings: dict[tuple[str, str], set[Place]] = field(default_factory=lambda: defaultdict(set))
    places: set[Place] = field(default_factory=set)
    step_unit: str = ""
    is_budget_unknown: bool = False
    is_incomplete: bool = False
    other: dict[str, None] = field(default_factory=dict)
    seeds: Counter[int] = field(default_factory=Counter)

    def say(self, text: str) -> None:
        self.other[text] = None

    def saw(self, config: Configuration, budget: int, label: str, stated: set[str]) -> None:
        """`stated` are the settings that the column asked for, and that a reader therefore knows of."""
        self.places.add(place := (plain(label), config.game))
        self.step_unit = config.benchmark.step_unit
        if config.steps is None:
            self.is_budget_unknown = True
        elif not self.of_a_paper:
            self.budgets[budget, self.step_unit].add(place)
            stated = stated | {"steps"}
        elif config.is_shortened:
            self.shortened.add(config.steps)
        for key in config.settings.keys() - stated:
            self.settings[key, config.settings[key]].add(place)

    @property
    def usual_seeds(self) -> int:
        return max(self.seeds, key=lambda count: (self.seeds[count], count), default=0)

    @property
    def warning(self) -> str:
        """The few words that go beside the title."""
        words = (("shortened runs", self.shortened), ("incomplete", self.is_incomplete))
        return ", ".join(word for word, due in words if due)

    def _whose(self, places: set[Place]) -> str:
        """Which columns and games have something, unless all do."""
        labels, played = ({place[side] for place in places} for side in (0, 1))
        of_labels = f" for {listed(sorted(labels))}"
        of_games = f" on {listed(sorted(map(game_name, played)))}"
        if places == self.places:
            return ""
        if places == {place for place in self.places if place[0] in labels}:
            return of_labels
        if places == {place for place in self.places if place[1] in played}:
            return of_games
        if places == {(label, game) for label, game in self.places if label in labels and game in played}:
            return of_labels + of_games
        return f" for {listed([f'{label} on {game_name(game)}' for label, game in sorted(places)])}"

    def notes(self) -> list[str]:
        notes = list(self.other)
        if self.is_budget_unknown:
            notes.append("The file of results does not state the runs' budget.")
        if self.budgets:
            budgets = (
                f"{readable(str(steps))} {unit}{self._whose(places)}"
                for (steps, unit), places in sorted(self.budgets.items())
            )
            notes.append(f"Budget: {'; '.join(budgets)}.")
        if self.shortened:
            span = " to ".join(f"{steps:,}" for steps in sorted({min(self.shortened), max(self.shortened)}))
            notes.append(f"Shortened runs of {span} {self.step_unit}: a miniature, not a reproduction.")
        if self.is_incomplete:
            notes.append("Incomplete: some runs are missing or failed.")
        by_owner = defaultdict(list)
        for (key, value), places in sorted(self.settings.items()):
            by_owner[self._whose(places)].append(f"{key} = {readable(value)}")
        if by_owner:
            changes = (", ".join(settings) + owner for owner, settings in sorted(by_owner.items()))
            notes.append(f"Settings other than the defaults: {'; '.join(changes)}.")
        return notes
