"""Starts work on this machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.execute.supervisor import Runs, Supervisor, Work
from harness.settings import data
from harness.stages.runs import Run
from harness.store import Store
from harness.store.launches import Launch
from harness.sweep.file import Sweep


@dataclass(frozen=True)
class Order:
    """What a command asks for."""

    work: Work
    sweep: Sweep
    runs: list[Run]  # those that are known beforehand
    plain: bool = False
    study: str | None = None

    @classmethod
    def of(cls, sweep: Sweep, runs: list[Run], plain: bool = False) -> "Order":
        return cls(Runs(runs), sweep, runs, plain)

    def place(self, store: Store, **more: Any) -> Launch:
        store.create()
        for plugin in self.sweep.catalog.plugins.values():
            plugin.sources.keep_in(store)
        for found in self.sweep.catalog.data.values():
            found.keep_in(store)
        data.require({text for run in self.runs for text in data.FINGERPRINT.findall(run.settings)}, store)
        asked = {"source": str(self.sweep.path), "overrides": self.sweep.overrides}
        launch = Launch.create(store, asked | {"plain": self.plain, "study": self.study} | more)
        launch.add_runs(run.record() for run in self.runs)
        return launch


def retry_failed(order: Order, store: Store) -> None:
    """Asking again gives failed stages new attempts. A study's baseline goes first, as all rests on it."""
    existing = store.stage_names()
    for work in (Runs(order.runs), order.work) if order.study else (order.work,):
        for task in work.tasks(store):
            if task.stage.name in existing:
                store.stage(task.stage.name).clear_failure()


def run_here(supervisor: Supervisor, order: Order, tick: Callable[[], None] = lambda: None) -> bool:
    """Returns whether it ran to the end, and was neither interrupted nor cancelled."""
    launch = order.place(supervisor.store)

    def watch() -> None:
        if launch.ending:
            supervisor.stop()
        tick()

    with launch.hold():
        retry_failed(order, supervisor.store)
        finished = supervisor.run(watch)
    if finished:
        launch.end("finished")
    return finished
