"""What takes a store's space, and which of it can go."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from harness.store.launches import run_records
from harness.store.root import Store


class Use(Enum):
    RECORDS = "scores, metrics, logs and settings"
    UNFINISHED = "checkpoints of unfinished runs"
    WEIGHTS = "final weights"
    STATES = "states and replay buffers for continuing or forking finished runs"
    SPARE = "checkpoints that no result needs"


def _is_done(record: dict[str, Any], store: Store) -> bool:
    wanted = (*record["finals"], *record["curves"])
    return all(set(marks) <= store.stage(stage).scores().keys() for _, stage, marks in wanted)


def classify(store: Store) -> Iterator[tuple[str, Path, Use]]:
    """Each stage's files. A stage that no launch is known to have asked for counts as unfinished."""
    ends: dict[str, set[int]] = defaultdict(set)
    unfinished: set[str] = set()
    for record in run_records(store):
        for stage, end in record["stages"]:
            ends[stage].add(end)
        if not _is_done(record, store):
            unfinished.update(stage for stage, _ in record["stages"])
    for stage in sorted(store.stage_names()):
        for path in sorted(store.stage(stage).path.iterdir()):
            kind, _, mark = path.stem.partition("-")
            if path.suffix in (".damaged", ".partial"):
                use = Use.SPARE
            elif path.suffix not in (".pt", ".chunk"):
                use = Use.RECORDS
            elif stage in unfinished or stage not in ends:
                use = Use.UNFINISHED
            elif kind == "replay" or (kind == "state" and int(mark) in ends[stage]):
                use = Use.STATES
            else:
                use = Use.WEIGHTS if kind == "weights" and int(mark) in ends[stage] else Use.SPARE
            yield stage, path, use
