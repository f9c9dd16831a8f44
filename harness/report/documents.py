"""The two documents that gather a report: `paper.tex` and `index.html`."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from harness.report import formats
from harness.report.formats import latex_text
from harness.report.labels import plain
from harness.report.table import Table

_TEXT_WIDTH = 7.0  # inches


@dataclass
class Drawn:
    name: str
    title: str
    number: int | None
    notes: list[str]
    width: float = 0  # in inches; 0 if it could not be drawn


def latex(title: str, origin: str, tables: list[Table], figures: list[Drawn]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}",
        r"\usepackage[margin=0.75in]{geometry}\usepackage{booktabs,graphicx,longtable}",
        r"\extrafloats{500}\setcounter{topnumber}{4}\setcounter{totalnumber}{5}",
        r"\renewcommand{\floatpagefraction}{0.7}\setlength{\LTcapwidth}{\linewidth}",
        r"\begin{document}",
        rf"\section*{{{latex_text(title)}}}",
        latex_text(origin) + "\n",
    ]
    for table in tables:
        lines += [r"\clearpage"] if formats.is_long(table) else []
        lines += [rf"\setcounter{{table}}{{{table.number - 1}}}"] if table.number else []
        lines.append(rf"\input{{{table.name}}}")
    lines.append(r"\clearpage")
    for figure in (figure for figure in figures if figure.width):
        size = rf"width={min(figure.width, _TEXT_WIDTH):.2f}in,height=0.8\textheight,keepaspectratio"
        caption = " ".join(map(latex_text, [f"{figure.title}.", *figure.notes]))
        lines += [rf"\setcounter{{figure}}{{{figure.number - 1}}}"] if figure.number else []
        lines += [rf"\begin{{figure}}[htbp]\centering\includegraphics[{size}]{{{figure.name}.pdf}}"]
        lines += [rf"\caption{{{caption}}}\label{{fig:{figure.name}}}\end{{figure}}"]
    return "\n".join([*lines, r"\end{document}", ""])


def html(
    title: str,
    origin: str,
    tables: list[Table],
    figures: list[Drawn],
    out: Path,
    training: dict[str, Any] | None,
) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(
        "index.html.jinja"
    )
    return page.render(
        training=training,
        title=title,
        origin=origin,
        tables=tables,
        figures=figures,
        plain=plain,
        small=formats.small_print,
        heading=lambda name: name.replace("_0", "_").replace("_", " ").capitalize(),
        image=lambda name: base64.b64encode((out / f"{name}.png").read_bytes()).decode(),
    )
