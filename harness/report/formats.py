"""Writes a table as LaTeX, Markdown or CSV. Whatever users wrote stays text in each."""

import csv
import io
import re
import unicodedata

from harness.report.rows import as_text
from harness.report.table import Cell, Table

MAX_FLOAT_LINES = 45  # a longer table breaks across pages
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
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def _latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{latex_text(cell.text)}}}" if cell.best else latex_text(cell.text)
    small = latex_text(small_print(cell))
    return rf"{text}\,{{\scriptsize {small}}}" if small else text


def small_print(cell: Cell) -> str:
    return f"{cell.spread} {f'({cell.remark})' if len(cell.remark) > 1 else cell.remark}".strip()


def latex(table: Table) -> str:
    """A float that needs booktabs alone, and shrinks to the page if graphicx is loaded."""
    labels = r"p{0.42\linewidth}" if table.prose else "l" * len(table.label_heads)
    layout = labels + "c" * len(table.heads)
    head = [
        r"\toprule",
        " & ".join(map(latex_text, (*table.label_heads, *table.heads))) + r" \\",
        r"\midrule",
    ]
    body = []
    for line, shown in zip(table.lines, table.shown_labels(), strict=True):
        row = " & ".join([*map(latex_text, shown), *map(_latex_cell, line.cells)])
        body += [r"\midrule"] if line.rule else []
        body.append(rf"\raggedright {row} \\" if table.prose else rf"{row} \\")
    caption = rf"\caption{{{latex_text(table.title)}}}\label{{tab:{table.name}}}"
    notes = rf"{{\footnotesize\centering {latex_text(' '.join(table.notes))}\par}}"
    if len(table.lines) > MAX_FLOAT_LINES:
        lines = [
            r"% Needs booktabs and longtable.",
            rf"{{\footnotesize\begin{{longtable}}{{{layout}}}",
            caption + r" \\",
        ]
        lines += [
            *head,
            r"\endfirsthead",
            *head,
            r"\endhead",
            *body,
            r"\bottomrule",
            r"\end{longtable}}",
            notes,
        ]
    else:
        lines = [r"% Needs booktabs.", r"\begin{table}[htbp]", r"\centering\small", caption, r"\smallskip"]
        lines += [
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        ]
        lines += [rf"\begin{{tabular}}{{{layout}}}", *head, *body, r"\bottomrule", r"\end{tabular}}"]
        lines += [r"\par\smallskip", notes, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def plain_cell(cell: Cell) -> str:
    return f"{cell.text} {small_print(cell)}".strip()


def markdown(table: Table) -> str:
    rows = [[_markdown_text(head) for head in (*table.label_heads, *table.heads)]]
    rows.append([":--"] * len(table.label_heads) + [":-:"] * len(table.heads))
    for line, shown in zip(table.lines, table.shown_labels(), strict=True):
        cells = ((_markdown_text(plain_cell(cell)), "**" if cell.best else "") for cell in line.cells)
        rows.append([*map(_markdown_text, shown), *(f"{bold}{text}{bold}" for text, bold in cells)])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{_markdown_text(table.title)}**\n\n{grid}\n\n{_markdown_text(' '.join(table.notes))}\n"


def tidy_csv(table: Table) -> str:
    """One line per cell, unrounded. The title travels along, since it says if the numbers are published."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    heads = [head.lower() or "statistic" for head in table.label_heads]
    writer.writerow([*heads, "column", "value", "std", "seeds", "shown", "best", "title"])
    for line in table.lines:
        for head, cell in zip(table.heads, line.cells, strict=True):
            values = [cell.value, cell.std, cell.seeds, plain_cell(cell), str(cell.best).lower(), table.title]
            writer.writerow(map(as_text, [*line.labels, head, *values]))
    return text.getvalue()


FORMATS = {"tex": latex, "md": markdown, "csv": tidy_csv}
