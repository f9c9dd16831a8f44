"""Commands for the store and the installation: clean and doctor."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import DEFAULT_STORE, StoreDir, out, show_grid, size
from harness.errors import InputError
from harness.execute.status import Activity
from harness.store import Store
from harness.store.cleaning import Use, classify


def _keep_weights_only(path: Path) -> None:
    from harness.learn.runtime import checkpoints

    saved = checkpoints.load(path)
    checkpoints.save(
        path.with_name(path.name.replace("state", "weights")),
        {key: saved[key] for key in ("position", "weights", "agent") if key in saved},
    )


def clean(
    store: StoreDir = DEFAULT_STORE,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the checkpoints that no result needs.")
    ] = False,
    states: Annotated[
        bool, typer.Option("--states", help="Also cut finished runs down to their weights.")
    ] = False,
) -> None:
    """Show what takes a store's space. Scores, final weights and unfinished runs are always kept."""
    opened, doomed = (
        Store(store).existing(),
        {Use.SPARE, Use.STATES, Use.FINAL_STATES} if states else {Use.SPARE},
    )
    if delete and Activity.of(opened).known().launches:
        raise InputError(f"work is under way in {opened.root}; wait for it or cancel it first")
    found = list(classify(opened))
    sizes = Counter[Use]()
    for _, path, use in found:
        sizes[use] += path.stat().st_size
    fate = {True: "deleted" if delete else "can go", False: "kept"}
    show_grid(
        [str(opened.root), "Size", ""], ((use.value, size(sizes[use]), fate[use in doomed]) for use in Use)
    )
    if not delete:
        out.print("Nothing was deleted: add --delete for that, and --states to free the states too.")
        return
    # States go before the replay buffers that they list, so an interrupted clean leaves nothing dangling.
    for stage, path, use in sorted(found, key=lambda item: item[1].suffix == ".chunk"):
        if use in doomed:
            with opened.stage(stage).claim() as claimed:
                if claimed and use is Use.FINAL_STATES:
                    _keep_weights_only(path)
                if claimed:
                    path.unlink()


def doctor(store: StoreDir = DEFAULT_STORE) -> None:
    """Check the installation, the GPU, the simulators, the store and Slurm."""
    from harness.doctor import CHECKS, Absent

    opened, broken = Store(store), False
    for name, check in CHECKS.items():
        try:
            verdict, text, style = "ok", check(opened), "green"
        except Absent as error:
            verdict, text, style = "absent", str(error), "yellow"
        except Exception as error:
            hint = "; reinstall this package" if isinstance(error, ImportError) else ""
            verdict, text, style, broken = "BROKEN", f"{error}{hint}", "red", True
        out.print(f"{verdict:7}", style=style, end="")
        out.print(f"{name:10} {text}")
    raise typer.Exit(int(broken))
