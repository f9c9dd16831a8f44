"""The `harness` command. Each command imports what it needs when it runs, so the quick ones stay quick."""

import gc
import os
import sys

import typer

from harness.cli import inspecting, reporting, running, tuning, upkeep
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
    *(
        reporting.results,
        reporting.report,
        reporting.play,
        reporting.tensorboard,
        inspecting.settings,
        upkeep.clean,
        upkeep.doctor,
    ),
):
    app.command()(command)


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
