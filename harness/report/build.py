"""Writes a whole report: each table and figure, `paper.tex` and `index.html`."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from harness.errors import InputError, StageError
from harness.report import canvas, documents, formats, scorecard
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import TABLES, Declaration
from harness.report.documents import Drawn
from harness.report.figures import build_figure
from harness.report.panels import NEEDS_STORE
from harness.report.pictures import PICTURES
from harness.report.table import Table, plural
from harness.report.tables import build_table
from harness.sweep.catalog import Catalog

_RESERVED = ("paper", "scorecard", "claims", "errata")


@dataclass
class Report:
    title: str
    origin: str  # a sentence on where the numbers come from
    declarations: list[Declaration]
    data: Dataset | None  # None for the published numbers
    catalog: Catalog
    out: Path

    def tables(self) -> list[Table]:
        wanted = [declaration for declaration in self.declarations if declaration.kind in TABLES]
        tables = [build_table(Cells(one, self.data)) for one in wanted if self.data or _is_published(one)]
        if any(declaration.published for declaration in wanted):
            tables.append(scorecard.claims(self.data, self.catalog))
            tables.append(scorecard.compare(wanted, self.data) if self.data else scorecard.errata(wanted))
        return tables

    def draw(self, declaration: Declaration) -> Drawn:
        notes = [declaration.note] if declaration.note else []
        drawn = Drawn(declaration.name, declaration.title, declaration.number, notes)
        for suffix in ("pdf", "png"):  # an earlier report's must not pass for this one's
            (self.out / f"{declaration.name}.{suffix}").unlink(missing_ok=True)
        try:
            with canvas.style():
                figure = self._figure(declaration, notes)
                canvas.save(figure, self.out / declaration.name)
            drawn.width = figure.get_figwidth()
        except StageError as error:
            notes.append(f"Not drawn: {error}")
        return drawn

    def _figure(self, declaration: Declaration, notes: list[str]) -> Figure:
        if declaration.kind in PICTURES:
            return PICTURES[declaration.kind]()
        has_curves = any(part.kind in NEEDS_STORE for part in declaration.parts)
        if has_curves and not (self.data and self.data.store):
            raise StageError("it needs the store of the runs.")
        if not (self.data or _is_published(declaration)):
            raise StageError("it needs the score of each run.")
        cells = Cells(declaration, self.data)
        figure = build_figure(cells)
        if has_curves and (seeds := cells.caveats.usual_seeds):
            notes.insert(0, f"Mean ± standard deviation over {plural(seeds, 'seed')}.")
        notes += cells.caveats.notes()
        return figure

    def write(self) -> tuple[list[Table], list[Drawn]]:
        names = [declaration.name for declaration in self.declarations]
        if taken := [name for name in names if names.count(name) > 1 or name in _RESERVED]:
            raise InputError(f"two parts of the report would be named {taken[0]}; rename the declaration")
        self.out.mkdir(parents=True, exist_ok=True)
        pictured = [declaration for declaration in self.declarations if declaration.kind not in TABLES]
        # Forked processes inherit the results, which would take longer to send than to draw.
        workers, context = min(len(os.sched_getaffinity(0)), 4), multiprocessing.get_context("fork")
        with ProcessPoolExecutor(workers, context, _adopt, (self,)) as pool:
            pending = pool.map(_draw, pictured)
            tables = self.tables()
            figures = list(pending)
        for table in tables:
            write_table(table, self.out)
        (self.out / "paper.tex").write_text(
            documents.latex(self.title, self.origin, tables, figures), "utf-8"
        )
        (self.out / "index.html").write_text(
            documents.html(self.title, self.origin, tables, figures, self.out), "utf-8"
        )
        return tables, figures


def write_table(table: Table, out: Path) -> None:
    for suffix, render in formats.FORMATS.items():
        (out / f"{table.name}.{suffix}").write_text(render(table), "utf-8")


def _is_published(declaration: Declaration) -> bool:
    return bool(declaration.published) or any(
        column.is_cited for part in declaration.parts for column in part.columns
    )


_report: Report


def _adopt(report: Report) -> None:
    global _report
    _report = report


def _draw(declaration: Declaration) -> Drawn:
    return _report.draw(declaration)
