"""The scorecard of tables that show measured scores beside cited ones."""

from collections.abc import Iterator
from dataclasses import replace

from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import CITED, Column, Declaration, Part
from harness.report.labels import SPLIT_NAMES, game_name, plain
from harness.report.scorecard import departure_of, shown, standard_errors
from harness.report.table import Cell, Line, Table, number
from harness.settings.values import spell

_CITED_AS = {"der": "efficient_rainbow"}


def _pairs(part: Part) -> Iterator[tuple[Column, Column]]:
    """`svea augmentation=overlay` goes with `published:svea_overlay`, and `svea` with `published:svea`."""
    cited = {column.method.removeprefix(CITED): column for column in part.columns if column.is_cited}
    for column in part.columns:
        name = _CITED_AS.get(column.method, column.method)
        name += f"_{spell(column.where['augmentation'])}" if "augmentation" in column.where else ""
        if name in cited:
            yield column, cited[name]


def compare_with_cited(declarations: list[Declaration], data: Dataset, name: str) -> Table | None:
    heads = ["Measured", "Published", "Difference (s.e.)", "Runs"]
    table = Table(name, "Measured and cited scores", ["Table", "Split", "Game", "Method"], heads)
    targets = 0
    for declaration in (one for one in declarations if one.kind == "scores"):
        for part, split in declaration.blocks():
            for game, (column, cited) in ((game, pair) for game in part.games for pair in _pairs(part)):
                cells = Cells(declaration, data)
                if not (theirs := cells.sample(part, game, cited, split)):
                    continue
                targets += 1
                if ours := cells.sample(part, game, column, split):
                    gap = standard_errors(ours, theirs) if theirs.seeds else None
                    difference = Cell() if gap is None else Cell(number(gap, 1), value=gap)
                    source = shown(theirs) if theirs.seeds else replace(shown(theirs), remark="")
                    verdict = Cell(departure_of(cells.caveats) or "as declared")
                    labels = [declaration.name, SPLIT_NAMES[split], game_name(game), plain(column.label)]
                    table.lines.append(Line(labels, [shown(ours), source, difference, verdict]))
    table.notes = [
        f"{len(table.lines)} of {targets} cited scores have a measurement. A difference needs the source's "
        "number of seeds. Each table's note says how its runs depart from the source's."
    ]
    return table if targets else None
