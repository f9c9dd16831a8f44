"""Which settings a sweep varies, and which it gives in vain."""

import shlex
from collections.abc import Iterable

from harness.errors import InputError
from harness.stages.runs import Run
from harness.sweep.file import Sweep
from harness.sweep.grid import NARROWING, read_overrides


def varied_settings(runs: Iterable[Run]) -> list[str]:
    """Those that the sweep changes, and whose value differs between the runs that use them."""
    distinct = {id(run.used): run for run in runs}.values()  # seeds share one
    changed = {
        item.partition("=")[0] for text in {run.settings for run in distinct} for item in shlex.split(text)
    }
    return sorted(key for key in changed if len({run.value_of(key) for run in distinct} - {""}) > 1)


def unused_settings(sweep: Sweep, runs: list[Run]) -> list[str]:
    """The settings that no run reads. An axis among them is an error, since it would pass for an ablation."""
    used = {"game", "method", "seed"}.union(*{id(run.used): run.used for run in runs}.values())
    used |= {"augmentation"} if "ucb.arms" in used else set()
    typed = [read_overrides([override], sweep.catalog, commas=True) for override in sweep.overrides]
    # An override such as method=ppo leaves out runs that the file's other settings were meant for.
    is_narrowed = any(key in NARROWING for axes in typed for key in axes)
    written = (
        [] if is_narrowed else [axes for grid in sweep.grids for axes in (grid.axes, *grid.per_game.values())]
    )
    unused = [(key, values) for axes in (*typed, *written) for key, values in axes.items() if key not in used]
    for key, values in unused:
        if len(values) > 1:
            raise InputError(
                f"{values[0].where}: no run of this sweep uses {key}, so every value would give the same runs"
            )
    return sorted({key for key, _ in unused})
