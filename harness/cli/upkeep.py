"""Commands for the store and the installation: clean and doctor."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.common import DEFAULT_STORE, StoreDir, out, show_grid, size
from harness.errors import InputError
from harness.execute.slurm.profile import load_profile
from harness.execute.status import Activity
from harness.store import Store
from harness.store.cleaning import Use, claim_for_cleaning, classify
from harness.store.launches import launch_count


def _keep_weights_only(path: Path) -> None:
    from harness.learn.runtime import checkpoints

    weights = path.with_name(path.name.replace("state", "weights"))
    checkpoints.save(weights, checkpoints.agent_alone(checkpoints.load(path)))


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
    launched = launch_count(opened)
    if delete and Activity.of(opened).known().launches:
        raise InputError(f"work is under way in {opened.root}; wait for it or cancel it first")
    found = list(classify(opened))
    sizes = Counter[Use]()
    for _, path, use in found:
        sizes[use] += path.stat().st_size
    fate = {True: "deleted" if delete else "can go", False: "kept"}
    show_grid(
        [str(opened.root), "Size", ""],
        ((use.value, size(sizes[use]), fate[use in doomed]) for use in Use if sizes[use]),
    )
    if not delete:
        out.print("Nothing was deleted: add --delete for that, and --states to free the states too.")
        return
    # States go before the replay buffers that they list, so an interrupted clean leaves nothing dangling.
    going = sorted((item for item in found if item[2] in doomed), key=lambda item: item[1].suffix == ".chunk")
    for stage, path, use in going:
        with claim_for_cleaning(opened.stage(stage)) as is_ours:
            if not is_ours or launch_count(opened) != launched:  # new work may need what has not gone yet
                raise InputError(f"work is under way in {opened.root}, so cleaning stopped; try again later")
            if use is Use.FINAL_STATES:
                _keep_weights_only(path)
            path.unlink(missing_ok=True)


def doctor(
    store: StoreDir = DEFAULT_STORE,
    slurm: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="Check a compute node, with one short job.")
    ] = None,
) -> None:
    """Check the installation, the GPU, the simulators, the store and Slurm."""
    from harness.doctor import CHECKS, examine
    from harness.doctor.on_slurm import examine_on_slurm

    opened, verdicts = Store(store), set()
    findings = examine_on_slurm(opened, load_profile(slurm), out.print) if slurm else examine(CHECKS, opened)
    for verdict, name, text in findings:
        verdicts.add(verdict)
        out.print(f"{verdict:7}", style={"ok": "green", "absent": "yellow"}.get(verdict, "red"), end="")
        out.print(f"{name:10} {text}")
    raise typer.Exit(int("BROKEN" in verdicts))
