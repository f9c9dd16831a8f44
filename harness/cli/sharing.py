"""Commands that bring a store's contents elsewhere: tensorboard, wandb, export and import."""

import multiprocessing
import shlex
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import DEFAULT_STORE, Overrides, StoreDir, SweepName, open_sweep, out, size
from harness.cli.inspecting import MAX_LISTED
from harness.errors import InputError
from harness.execute.machine import usable_cores
from harness.execute.status import Activity, survey_status
from harness.report.table import plural
from harness.share import mirror
from harness.stages.runs import Run
from harness.store import Store, locks

Follow = Annotated[bool, typer.Option("--follow", help="Stay, and add new points until every run is done.")]
MirrorDir = Annotated[Path, typer.Option("--out", help="The folder to write.")]
MANY_RUNS = 100  # from which several processes pay


def _mirror(runs: list[Run], store: Store, viewer: mirror.Viewer, follow: bool, may_fork: bool) -> int:
    """Returns how many runs the viewer has."""
    shown: set[str] = set()
    with suppress(KeyboardInterrupt):
        while runs:
            began = time.monotonic()
            arguments = [(run, store, viewer) for run in runs]
            if may_fork and not shown and len(runs) > MANY_RUNS:
                with multiprocessing.get_context("fork").Pool(min(usable_cores(), 4)) as pool:
                    cursors = pool.starmap(mirror.update, arguments)
            else:
                cursors = [mirror.update(*own) for own in arguments]
            shown |= {run.name for run, cursor in zip(runs, cursors, strict=True) if cursor.written}
            runs = [
                run for run, cursor in zip(runs, cursors, strict=True) if follow and not cursor.is_complete
            ]
            if runs:  # a larger sweep is read less often, to spare a shared disk
                time.sleep(min(60, max(2, len(runs) / 20, 5 * (time.monotonic() - began))))
    return len(shown)


def _mirror_into(folder: Path, runs: list[Run], store: Store, viewer: mirror.Viewer, **how: bool) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    with locks.lock(folder / ".harness-lock") as held:
        if not held:
            raise InputError(f"another command is writing to {folder}; stop it, or choose another --out")
        return _mirror(runs, store, viewer, **how)


def _lacking(library: str) -> InputError:
    return InputError(f"{library} is an optional extra; install it with: pip install {library}")


def tensorboard(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    out_dir: MirrorDir = Path("tensorboard"),
    follow: Follow = False,
) -> None:
    """Export the training metrics, scores and settings for TensorBoard."""
    runs, opened = open_sweep(sweep, overrides)[1], Store(store).existing()
    try:
        from harness.share.tensorboard import TensorBoard
    except ImportError:
        raise _lacking("tensorboard") from None
    out.print(f"To view them: tensorboard --logdir {shlex.quote(str(out_dir))}")
    count = _mirror_into(out_dir, runs, opened, TensorBoard(out_dir), follow=follow, may_fork=True)
    out.print(f"Exported {plural(count, 'run')}.")


def wandb(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    project: Annotated[str | None, typer.Option(help="By default the sweep's name.")] = None,
    entity: Annotated[str | None, typer.Option(help="The user or team.")] = None,
    out_dir: MirrorDir = Path("wandb"),
    follow: Follow = False,
) -> None:
    """Send the training metrics, scores and settings to Weights & Biases."""
    (loaded, runs), opened = open_sweep(sweep, overrides), Store(store).existing()
    try:
        from harness.share.weights_and_biases import WeightsAndBiases
    except ImportError:
        raise _lacking("wandb") from None
    with closing(WeightsAndBiases(out_dir, project or loaded.name, entity, loaded.name)) as viewer:
        count = _mirror_into(out_dir, runs, opened, viewer, follow=follow, may_fork=False)
    out.print(f"Mirrored {plural(count, 'run')}.")


def export(
    sweep: SweepName,
    overrides: Overrides = None,
    store: StoreDir = DEFAULT_STORE,
    out_file: Annotated[Path | None, typer.Option("--out", help="By default SWEEP.zip.")] = None,
    weights: Annotated[bool, typer.Option("--weights", help="Add each run's final weights.")] = False,
) -> None:
    """Pack a sweep's scores, logs, files and plug-ins into one archive."""
    from harness.share import exporting

    (loaded, runs), opened = open_sweep(sweep, overrides), Store(store).existing()
    done = survey_status(runs, opened, Activity([], {})).counts["done"]
    exporting.export(loaded, runs, opened, path := out_file or Path(f"{loaded.path.stem}.zip"), weights)
    out.print(f"Wrote {path} ({size(path.stat().st_size)}): {done:,} of {plural(len(runs), 'run')} are done.")


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An archive from `export`.")],
    store: StoreDir = DEFAULT_STORE,
) -> None:
    """Merge an archive into a store. It overwrites nothing, and runs nothing."""
    from harness.share.importing import import_archive

    found = import_archive(file, opened := Store(store))
    for run, cause in list(found.conflicts.items())[:MAX_LISTED]:
        out.print(f"Conflict: {run} was left out, since {cause}.", style="red")
    merged = f"{found.runs - len(found.conflicts):,} of {plural(found.runs, 'run')}"
    out.print(f"Imported {merged} into {opened.root}.")
    if found.conflicts:
        out.print("To see the others, import into an empty store.")
    out.print(f"Next: harness report {shlex.join([*found.arguments, '--store', str(store)])}")
    if found.has_plugins:
        out.print("That sweep has plug-ins, which any command on it runs. Read them first.")
    raise typer.Exit(int(bool(found.conflicts)))
