"""The built-in methods, augmentations and encoders, and how a stage's components and record are looked up."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from harness import learn
from harness.benchmarks import BENCHMARKS
from harness.learn.augment import functions, strong
from harness.learn.entries import Entry, entry_of
from harness.learn.networks import encoders
from harness.learn.plugins.loading import stored_plugin
from harness.stages.runs import Stage
from harness.stages.specs import Component, EvalSpec, TrainingSpec, from_json
from harness.store import Store, files


def _entries(targets: Iterable[Any]) -> dict[str, Entry]:
    return {entry.name: entry for entry in map(entry_of, targets) if entry}


def _method_classes() -> list[Any]:
    """An algorithm is a folder of `learn` with a module `methods` that lists some in METHODS."""
    names = (
        f"{learn.__name__}.{folder.name}.methods"
        for folder in pkgutil.iter_modules(learn.__path__)
        if folder.ispkg
    )
    found = [method for name in names if find_spec(name) for method in import_module(name).METHODS]
    return sorted(found, key=lambda method: method._distils)


_CLASSES = _method_classes()
METHODS = {
    name: _entries(method for method in _CLASSES if method._interface is benchmark.interface)
    for name, benchmark in BENCHMARKS.items()
}
AUGMENTATIONS, ENCODERS = (
    _entries((vars(functions) | vars(strong)).values()),
    _entries(vars(encoders).values()),
)


def find(component: Component, built_in: dict[str, Entry], store: Store) -> Entry:
    entries = stored_plugin(store, component.plugin).entries if component.plugin else built_in
    return entries[component.name]


def load_stage(store: Store, name: str) -> Stage | None:
    """A stage that has been started."""
    record = files.read_record(store.stage(name).path / "stage.json", kind=str, settings=dict)
    parent = record and record["parent"] and load_stage(store, record["parent"])
    if record is None or (record["parent"] and not parent):
        return None
    kind = (
        parent.agent_spec.evaluation_spec
        if parent and record["kind"] == EvalSpec.kind
        else TrainingSpec.kinds[record["kind"]]
    )
    return Stage(name, from_json(kind, record["settings"]), record["seed"], parent or None, record["fork"])
