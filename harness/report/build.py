"""Writes a whole report: each table and figure, `paper.tex` and `index.html`."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from harness.errors import InputError, StageError
from harness.execute.machine import usable_cores
from harness.report import canvas, documents, formats, scorecard
from harness.report.cells import Cells
from harness.report.citations import compare_with_cited
from harness.report.dataset import Dataset
from harness.report.declaration import NORMALISED_KINDS, Declaration
from harness.report.documents import Drawn
from harness.report.figures import build_figure
from harness.report.output import output_folder
from harness.report.panels import NEEDS_STORE
from harness.report.pictures import PICTURES
from harness.report.table import Table, plural
from harness.report.tables import build_table, default_note, scale_note
from harness.sweep.catalog import Catalog

_RESERVED = ("paper", "scorecard", "claims", "errata")


@dataclass
class Report:
    title: str
    origin: str  # a sentence on where the numbers come from
    declarations: list[Declaration]
    data: Dataset | None  # None for the published numbers
    catalog: Catalog
    source: str  # the sweep or file that it is made from
    training: Callable[[], dict[str, Any] | None] = lambda: None  # reads the runs' logs for the web page
    appendix: Sequence[Table] = ()

    def tables(self) -> list[Table]:
        wanted = [declaration for declaration in self.declarations if declaration.is_table]
        tables = [build_table(Cells(one, self.data)) for one in wanted if self.data or _is_published(one)]
        if any(declaration.published for declaration in wanted):
            tables.append(scorecard.claims(self.data, self.catalog))
            tables.append(scorecard.compare(wanted, self.data) if self.data else scorecard.errata(wanted))
        name = "scorecard_of_cited" if any(table.name == "scorecard" for table in tables) else "scorecard"
        more = [compare_with_cited(wanted, self.data, name) if self.data else None, *self.appendix]
        taken = {declaration.name for declaration in self.declarations}
        return tables + [table for table in more if table and table.name not in taken]

    def draw(self, declaration: Declaration, out: Path) -> Drawn:
        notes = [declaration.note] if declaration.note else []
        drawn = Drawn(declaration.name, declaration.title, declaration.number, notes)
        try:
            with canvas.style():
                figure = self._figure(declaration, notes)
                canvas.save(figure, out / declaration.name)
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
        is_ablation = declaration.kind == "ablation_curves"
        if (has_curves or is_ablation) and (seeds := cells.caveats.usual_seeds):
            notes.insert(0, f"Mean ± standard deviation over {plural(seeds, 'seed')}.")
        if is_ablation and (default := default_note(declaration.parts[0])):
            notes.append(f"{default} A dotted line marks it.")
        if declaration.kind in NORMALISED_KINDS or (
            declaration.kind == "bars" and len(declaration.parts[0].games) > 1
        ):
            notes.append(scale_note(cells))
        notes += cells.caveats.notes()
        return figure

    def write(self, folder: Path) -> tuple[list[Table], list[Drawn]]:
        names = [declaration.name for declaration in self.declarations]
        if taken := [name for name in names if names.count(name) > 1 or name in _RESERVED]:
            raise InputError(f"two parts of the report would be named {taken[0]}; rename the declaration")
        with output_folder(folder, self.source) as scratch:
            return self._write(scratch)

    def _write(self, out: Path) -> tuple[list[Table], list[Drawn]]:
        pictured = [number for number, one in enumerate(self.declarations) if not one.is_table]
        # Forked processes inherit the results, which would take longer to send than to draw.
        workers, context = min(usable_cores(), 4), multiprocessing.get_context("fork")
        with ProcessPoolExecutor(workers, context, _adopt, (self,)) as pool:
            pending = pool.map(_draw, pictured, repeat(out))
            tables, training = self.tables(), self.training()
            figures = list(pending)
        for table in tables:
            write_table(table, out)
        (out / "paper.tex").write_text(documents.latex(self.title, self.origin, tables, figures), "utf-8")
        (out / "index.html").write_text(
            documents.html(self.title, self.origin, tables, figures, out, training), "utf-8"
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


def _draw(number: int, out: Path) -> Drawn:
    return _report.draw(_report.declarations[number], out)
