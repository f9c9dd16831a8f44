"""Writes a table as LaTeX, Markdown or CSV. Whatever users wrote stays text in each."""

import csv
import io
import math
import re
import unicodedata

from harness.report.labels import LATEX, plain
from harness.report.rows import as_text
from harness.report.table import Cell, Table

MAX_FLOAT_LINES = 45  # a longer table breaks across pages
# Roughly, the characters that fit a line of a table, and that stay legible when a float is shrunk to it.
LINE_CHARACTERS, SHRUNK_CHARACTERS = 90, 125
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': "''",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "×": r"$\times$",
    "†": r"\dag{}",
    "ß": r"\ss{}",
    "\u2018": "`",
    "\u2019": "'",
    "\u201c": "``",
    "\u201d": "''",
    "ø": r"\o{}",
    "°": r"$^\circ$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def _latex_character(char: str) -> str:
    if char in _LATEX:
        return _LATEX[char]
    if char.isspace() or char.isascii():
        return char if char.isprintable() and char.isascii() else " "
    base, *marks = list(unicodedata.normalize("NFD", char))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if "α" <= char <= "ω" and char not in "\u03bf\u03c2":
        return f"$\\{unicodedata.name(char).split()[-1].lower().replace('lamda', 'lambda')}$"
    return f"{{[}}U+{ord(char):04X}{{]}}"  # pdflatex would stop at it


def latex_text(text: str) -> str:
    if text.startswith(LATEX):
        return plain(text)
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def _latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{latex_text(cell.text)}}}" if cell.best else latex_text(cell.text)
    small = latex_text(small_print(cell))
    return rf"{text}\,{{\scriptsize {small}}}" if small else text


def small_print(cell: Cell) -> str:
    return f"{cell.spread} {f'({cell.remark})' if len(cell.remark) > 1 else cell.remark}".strip()


def _head_lines(head: str) -> list[str]:
    """A long head such as `DrAC (PPO lr = 1e-5, 8M steps)` has the method above its settings."""
    match = re.fullmatch(r"(.+?) \((.+)\)", head)
    return (
        [match[1], *match[2].split(", ")]
        if match and len(head) > 14 and not head.startswith(LATEX)
        else [head]
    )


def _latex_head(head: str) -> str:
    first, *settings = map(latex_text, _head_lines(head))
    below = "".join(rf"\\ \scriptsize {line}" for line in settings)
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{first}{below}\end{{tabular}}" if below else first


def _column_groups(table: Table) -> list[range]:
    """Columns that would not be legible side by side go into even blocks, one below the other."""
    widths = []
    for place, head in enumerate(table.heads):
        first, *settings = _head_lines(plain(head))
        cells = (
            len(line.cells[place].text) + 0.7 * len(small_print(line.cells[place])) for line in table.lines
        )
        widths.append(2 + max(len(first), *(0.7 * len(line) for line in settings), *cells, 1))
    labels = sum(
        2 + max(map(len, column)) for column in zip(table.label_heads, *table.shown_labels(), strict=True)
    )
    limit = SHRUNK_CHARACTERS if len(table.lines) <= MAX_FLOAT_LINES else LINE_CHARACTERS
    if table.prose or labels + sum(widths) <= limit:
        return [range(len(widths))]
    blocks = math.ceil(len(widths) / max(1, max(LINE_CHARACTERS - labels, 40) // max(widths)))
    size = math.ceil(len(widths) / blocks)
    return [range(start, min(start + size, len(widths))) for start in range(0, len(widths), size)]


def _latex_block(table: Table, columns: range) -> tuple[str, list[str], list[str]]:
    """The layout, head and body of some of a table's columns."""
    labels = r"p{0.42\linewidth}" if table.prose else "l" * len(table.label_heads)
    heads = [*map(latex_text, table.label_heads), *(_latex_head(table.heads[place]) for place in columns)]
    body = []
    for line, shown in zip(table.lines, table.shown_labels(), strict=True):
        row = " & ".join([*map(latex_text, shown), *(_latex_cell(line.cells[place]) for place in columns)])
        body += [r"\midrule"] if line.rule else []
        body.append(rf"\raggedright {row} \\" if table.prose else rf"{row} \\")
    return (
        labels + "c" * len(columns),
        [r"\toprule", " & ".join(heads) + r" \\", r"\midrule"],
        [*body, r"\bottomrule"],
    )


def is_long(table: Table) -> bool:
    return (len(table.lines) + 3) * len(_column_groups(table)) - 3 > MAX_FLOAT_LINES


def latex(table: Table) -> str:
    """A float that needs booktabs alone, and shrinks to the page if graphicx is loaded."""
    blocks = [_latex_block(table, columns) for columns in _column_groups(table)]
    caption = rf"\caption{{{latex_text(table.title)}}}\label{{tab:{table.name}}}"
    notes = rf"{{\footnotesize\centering {' '.join(map(latex_text, table.notes))}\par}}"
    if is_long(table):
        lines = [r"% Needs booktabs and longtable."]
        for place, (layout, head, body) in enumerate(blocks):
            lines += [r"\addtocounter{table}{-1}"] if place else []
            lines += [
                rf"{{\footnotesize\begin{{longtable}}{{{layout}}}",
                *([] if place else [caption + r" \\"]),
            ]
            lines += [*head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}}"]
        return "\n".join([*lines, notes, ""])
    lines = [r"% Needs booktabs.", r"\begin{table}[htbp]", r"\centering\small", caption, r"\smallskip"]
    lines.append(r"\providecommand{\resizebox}[3]{#3}")
    for layout, head, body in blocks:
        lines.append(r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
        lines += [rf"\begin{{tabular}}{{{layout}}}", *head, *body, r"\end{tabular}}", r"\par\smallskip"]
    return "\n".join([*lines, notes, r"\end{table}", ""])


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(plain(text).split()))


def plain_cell(cell: Cell) -> str:
    return f"{cell.text} {small_print(cell)}".strip()


def markdown(table: Table) -> str:
    rows = [[_markdown_text(head) for head in (*table.label_heads, *table.heads)]]
    rows.append([":--"] * len(table.label_heads) + [":-:"] * len(table.heads))
    for line, shown in zip(table.lines, table.shown_labels(), strict=True):
        cells = ((_markdown_text(plain_cell(cell)), "**" if cell.best else "") for cell in line.cells)
        rows.append([*map(_markdown_text, shown), *(f"{bold}{text}{bold}" for text, bold in cells)])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{_markdown_text(table.title)}**\n\n{grid}\n\n{' '.join(map(_markdown_text, table.notes))}\n"


def tidy_csv(table: Table) -> str:
    """One line per cell, unrounded. The title travels along, since it says if the numbers are published."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    heads = [as_text(head.lower()) or "statistic" for head in table.label_heads]
    writer.writerow([*heads, "column", "value", "std", "seeds", "shown", "best", "title"])
    for line in table.lines:
        for head, cell in zip(table.heads, line.cells, strict=True):
            values = [
                cell.value,
                cell.std,
                cell.seeds,
                plain_cell(cell),
                str(cell.best).lower(),
                plain(table.title),
            ]
            writer.writerow(map(as_text, [*map(plain, [*line.labels, head]), *values]))
    return text.getvalue()


FORMATS = {"tex": latex, "md": markdown, "csv": tidy_csv}
