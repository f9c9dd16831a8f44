"""The `harness` command. Each command imports what it needs when it runs, so the quick ones stay quick."""

import gc
import os
import sys
from typing import Annotated

import typer

from harness import shipped
from harness.cli import inspecting, reporting, running, sharing, tuning, upkeep
from harness.errors import InputError, StageError
from harness.store import files

app = typer.Typer(
    help="Reproduce data augmentation results in pixel-based RL, from a sweep file to LaTeX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(inspecting.plan, running.run, inspecting.status, inspecting.logs, running.cancel, tuning.tune),
    *(reporting.results, reporting.report, reporting.play),
    *(sharing.tensorboard, sharing.wandb, sharing.export, sharing.import_),
    *(inspecting.settings, upkeep.clean, upkeep.doctor),
):
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        commit = shipped.commit()
        print(f"harness {shipped.VERSION}" + f" at commit {commit}" * bool(commit))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # a plan is many small objects and no garbage
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # for terminals without ±
    try:
        app(prog_name="harness")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, StageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, StageError) or files.is_disk_full(error) else 2)
