"""Starts work on this machine."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.execute.supervisor import Supervisor, Work
from harness.plan.stages import Run
from harness.store import Store
from harness.store.launches import Launch
from harness.sweep.catalog import Catalog


def open_launch(store: Store, source: Path, catalog: Catalog, runs: list[Run], **record: Any) -> Launch:
    store.create()
    for plugin in catalog.plugins.values():
        store.keep_plugin(plugin.digest, plugin.source)
    launch = Launch.create(store, {"source": str(source), **record})
    launch.add_runs(run.record() for run in runs)
    return launch


def forgive(work: Work, store: Store) -> None:
    """Asking again gives failed stages new attempts."""
    existing = store.stage_names()
    for task in work.tasks(store):
        if task.stage.name in existing:
            store.stage(task.stage.name).forgive()


def run_here(supervisor: Supervisor, launch: Launch, tick: Callable[[], None] = lambda: None) -> bool:
    """Returns whether it ran to the end, and was neither interrupted nor cancelled."""

    def watch() -> None:
        if launch.ending:
            supervisor.stop()
        tick()

    with launch.hold():
        forgive(supervisor.work, supervisor.store)
        finished = supervisor.run(watch)
    if finished:
        launch.end("finished")
    return finished
