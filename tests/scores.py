"""Made-up scores, and tables as a reader sees them."""

from pathlib import Path

from support import ROOT, write

from harness.report import formats
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import load_declaration
from harness.report.overview import overview
from harness.report.spreadsheet import read_results
from harness.report.tables import build_table
from harness.sweep.catalog import Catalog

HEADER = "game,mode,method,augmentation,seed,split,score,settings,steps\n"


def shipped(name):
    return load_declaration(next((ROOT / "paper_tables").rglob(f"{name}.yaml")), Catalog())


def dataset(*lines, splits=("train",), steps=""):
    """Each line is: game, method, its settings, then one score per seed, with crop in easybg."""
    text = "".join(
        f"{game},easybg,{method},{'none' if method in ('ppo', 'sac', 'dqn') else 'crop'},"
        f"{seed},{split},{score},{settings},{steps}\n"
        for game, method, settings, *scores in lines
        for seed, score in enumerate(scores)
        for split in splits
    )
    return Dataset(read_results(Path(write(HEADER + text, "scores.csv")), Catalog()), Catalog())


def tables(data, base=None):
    """The first table of each kind in the default report."""
    return {one.kind: build_table(Cells(one, data)) for one in reversed(overview(data, base)) if one.is_table}


def notes(table):
    return " ".join(table.notes)


def shown(table):
    return {
        line.labels[-1]: {
            head: "*" * cell.best + formats.plain_cell(cell)
            for head, cell in zip(table.heads, line.cells, strict=True)
        }
        for line in table.lines
    }
