"""A table of every setting that a sweep's runs read, for a paper's appendix."""

from collections import defaultdict
from collections.abc import Iterator

from harness.benchmarks import GAMES
from harness.report.labels import game_name, listed, method_label, readable, setting_name
from harness.report.table import Cell, Line, Table
from harness.stages.runs import Run
from harness.sweep.catalog import Catalog

_AXES = ("augmentation", "eval.splits", "eval.curves")  # which the other tables show
Place = tuple[str, str]  # a method's label and a game


def _who(places: set[Place], readers: set[Place]) -> str:
    """The methods or the games that have a value, where not all that read the setting do."""
    methods, games = ({place[side] for place in places} for side in (0, 1))
    is_by_method = len(methods) < len({method for method, _ in readers})
    is_by_game = places != {place for place in readers if place[0] in methods}
    words = [listed(sorted(methods), 6)] * is_by_method
    words += [f"on {listed(sorted(map(game_name, games)), 6)}"] * is_by_game
    return f" ({' '.join(words)})" if words else ""


def _lines(key: str, values: dict[str, set[Place]]) -> Iterator[Line]:
    readers = set().union(*values.values())
    for value, places in sorted(values.items(), key=lambda item: (-len(item[1]), item[0])):
        name = setting_name(key)
        label = name[0].upper() + name[1:] + _who(places, readers)
        words = [readable(value, 6)] if len(value) < 45 else value.replace("+", "+\n").split("\n")
        yield from (Line([label if number == 0 else ""], [Cell(word)]) for number, word in enumerate(words))


def hyperparameters(runs: list[Run], catalog: Catalog) -> Iterator[Table]:
    """One table for each benchmark."""
    found: dict[str, dict[str, dict[str, set[Place]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(set))
    )
    for run in {id(run.used): run for run in runs}.values():  # seeds share their settings
        benchmark = GAMES[run.game]
        place = method_label(run.method, benchmark, catalog), run.game
        for key, value in (run.used | benchmark.resolved_settings(run.game, run.used)).items():
            if key not in _AXES and value != "null":
                found[benchmark.name][key][value].add(place)
    sections = list(dict.fromkeys(key.rpartition(".")[0] for key in catalog.settings))
    for name, settings in found.items():
        table = Table(
            f"hyperparameters_{name}", f"Hyperparameters ({name})", ["Setting"], ["Value"], prose=True
        )
        for section in sorted({key.rpartition(".")[0] for key in settings}, key=sections.index):
            keys = (key for key in catalog.settings if key in settings and key.rpartition(".")[0] == section)
            lines = [line for key in keys for line in _lines(key, settings[key])]
            lines[0].rule = bool(table.lines)
            table.lines += lines
        table.notes = ["A setting has a line for each value that some run uses."]
        yield table
