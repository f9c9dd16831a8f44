"""Writes a whole report: each table and figure, `paper.tex` and `index.html`."""

import base64
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import jinja2

from harness.errors import InputError, StageError
from harness.report import canvas, formats, scorecard
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import PICTURES as PICTURE_KINDS
from harness.report.declaration import TABLES, Declaration
from harness.report.figures import build_figure
from harness.report.formats import latex_text
from harness.report.panels import NEEDS_STORE
from harness.report.pictures import PICTURES
from harness.report.table import Table, plural
from harness.report.tables import build_table
from harness.sweep.catalog import Catalog

_RESERVED = ("paper", "scorecard", "claims", "errata")
_TEXT_WIDTH = 7.0  # inches, in paper.tex


@dataclass
class Drawn:
    name: str
    title: str
    number: int | None
    notes: list[str]
    width: float = 0  # in inches; 0 if it could not be drawn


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
        cells = Cells(declaration, self.data)
        needs_store = any(part.kind in NEEDS_STORE for part in declaration.parts)
        with canvas.style():
            if declaration.kind in PICTURE_KINDS:
                try:
                    figure = PICTURES[declaration.kind]()
                except StageError as error:
                    notes.append(f"Not drawn: {error}")
                    return drawn
            elif (needs_store and not (self.data and self.data.store)) or not (
                self.data or _is_published(declaration)
            ):
                notes.append("Not drawn: it needs the runs themselves.")
                return drawn
            else:
                figure = build_figure(cells)
            canvas.save(figure, self.out / declaration.name)
        if needs_store and (seeds := cells.caveats.usual_seeds):
            notes.insert(0, f"Mean ± standard deviation over {plural(seeds, 'seed')}.")
        notes += cells.caveats.notes()
        drawn.width = figure.get_figwidth()
        return drawn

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
        (self.out / "paper.tex").write_text(self._latex(tables, figures), "utf-8")
        (self.out / "index.html").write_text(self._html(tables, figures), "utf-8")
        return tables, figures

    def _latex(self, tables: list[Table], figures: list[Drawn]) -> str:
        lines = [
            r"\documentclass{article}",
            r"\usepackage[T1]{fontenc}\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}",
            r"\usepackage[margin=0.75in]{geometry}\usepackage{booktabs,graphicx,longtable}",
            r"\extrafloats{500}\setcounter{topnumber}{4}\setcounter{totalnumber}{5}",
            r"\renewcommand{\floatpagefraction}{0.7}\setlength{\LTcapwidth}{\linewidth}",
            r"\begin{document}",
            rf"\section*{{{latex_text(self.title)}}}",
            latex_text(self.origin) + "\n",
        ]
        for table in tables:
            lines += [r"\clearpage"] * (len(table.lines) > formats.MAX_FLOAT_LINES)
            lines += [rf"\setcounter{{table}}{{{table.number - 1}}}"] if table.number else []
            lines.append(rf"\input{{{table.name}}}")
        lines.append(r"\clearpage")
        for figure in (figure for figure in figures if figure.width):
            size = rf"width={min(figure.width, _TEXT_WIDTH):.2f}in,height=0.8\textheight,keepaspectratio"
            caption = latex_text(" ".join([f"{figure.title}.", *figure.notes]))
            lines += [rf"\setcounter{{figure}}{{{figure.number - 1}}}"] if figure.number else []
            lines += [rf"\begin{{figure}}[htbp]\centering\includegraphics[{size}]{{{figure.name}.pdf}}"]
            lines += [rf"\caption{{{caption}}}\label{{fig:{figure.name}}}\end{{figure}}"]
        return "\n".join([*lines, r"\end{document}", ""])

    def _html(self, tables: list[Table], figures: list[Drawn]) -> str:
        source = Path(__file__).with_name("index.html.jinja").read_text("utf-8")
        return jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            title=self.title,
            origin=self.origin,
            tables=tables,
            figures=figures,
            small=formats.small_print,
            heading=lambda name: name.replace("_0", "_").replace("_", " ").capitalize(),
            image=lambda name: base64.b64encode((self.out / f"{name}.png").read_bytes()).decode(),
        )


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
