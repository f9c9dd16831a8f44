"""Chooses a report's tables and figures for each source of numbers: a store, a CSV file or the papers."""

from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.plan.tasks import require_started
from harness.report.build import Report
from harness.report.cells import Cells
from harness.report.dataset import Dataset
from harness.report.declaration import Declaration, Part, load_declaration, read_part
from harness.report.hyperparameters import hyperparameters
from harness.report.overview import overview
from harness.report.spreadsheet import read_results
from harness.report.table import plural
from harness.report.training_log import for_the_page
from harness.stages.runs import Run
from harness.store import Store
from harness.sweep.file import Sweep


def _comparison(sweep: Sweep) -> Part:
    return read_part(sweep.comparison, Part(), sweep.catalog)


def _declared(sweep: Sweep) -> list[Declaration]:
    found = (load_declaration(path, sweep.catalog, _comparison(sweep)) for path in sweep.reports)
    return sorted(found, key=lambda one: (one.number is None, one.number))


def of_the_published(sweep: Sweep) -> Report:
    if not (declarations := _declared(sweep)):
        raise InputError(f"{sweep.name} declares no table that has published numbers; try the sweep 'paper'")
    origin = "Every number here is published, and none was measured with this harness."
    return Report(sweep.name, origin, declarations, None, sweep.catalog, sweep.path.name)


def of_a_store(sweep: Sweep, runs: list[Run], store: Store) -> Report:
    require_started(sweep.name, runs, store)
    data = Dataset.from_store(runs, store, sweep.catalog)
    done = sum(None not in seed.scores.values() for config in data.configs for seed in config.seeds.values())
    origin = f"Measured: {done:,} of {plural(len(runs), 'run')} have their scores."
    declarations = _declared(sweep) or overview(data, _comparison(sweep))
    training = partial(for_the_page, runs, store)
    return Report(
        sweep.name,
        origin,
        declarations,
        data,
        sweep.catalog,
        sweep.path.name,
        training,
        list(hyperparameters(runs, sweep.catalog)),
    )


def _is_covered(declaration: Declaration, data: Dataset) -> bool:
    cells = Cells(declaration, data)
    places = (
        (part, game, column) for part in declaration.parts for game in part.games for column in part.columns
    )
    return declaration.is_table and all(cells.config(*place) for place in places)


def of_a_file(path: Path, sweep: Sweep, is_alone: bool) -> Report:
    """A file alone gets its own tables, and those of `sweep`, the paper, for which it has every run."""
    data, declarations = Dataset(read_results(path, sweep.catalog), sweep.catalog), _declared(sweep)
    if is_alone:
        declarations = [declaration for declaration in declarations if _is_covered(declaration, data)]
    if is_alone or not declarations:
        declarations += overview(data, _comparison(sweep), "overview_" if declarations else "")
    title, source = (path.stem, path.name) if is_alone else (sweep.name, sweep.path.name)
    return Report(title, f"From the scores in {path.name}.", declarations, data, sweep.catalog, source)
