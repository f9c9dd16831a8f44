"""What takes a store's space, and which of it can go."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum
from pathlib import Path
from typing import Any

from harness.store import files
from harness.store.folder import STAGE_NAME, StageFolder
from harness.store.launches import run_records
from harness.store.root import Store

_SAVED = re.compile(r"(weights|state|checkpoint)-(\d{12})\.pt|replay-\d+-[0-9a-f]{8}\.chunk")
_LEFT_OVER = re.compile(r"(weights|state|checkpoint|replay)-[0-9a-f-]+\.damaged|\.[0-9a-f]{32}\.partial")


class Use(Enum):
    RECORDS = "scores, logs, settings and files that the harness did not make"
    UNFINISHED = "checkpoints of unfinished runs"
    WEIGHTS = "final weights"
    FINAL_STATES = "final states, which hold the final weights too, for continuing finished runs"
    STATES = "other states and replay buffers, for forking finished runs"
    SPARE = "checkpoints that no result needs"


def _is_done(record: dict[str, Any], store: Store) -> bool:
    wanted = (*record["finals"], *record["curves"])
    return all(store.stage(stage).has_scores(positions) for _, stage, positions in wanted)


def classify(store: Store) -> Iterator[tuple[str, Path, Use]]:
    """Each stage's files. A stage that no launch is known to have asked for counts as unfinished."""
    ends: dict[str, set[int]] = defaultdict(set)
    unfinished: set[str] = set()
    for record in run_records(store):
        for stage, end in record["stages"]:
            ends[stage].add(end)
        if not _is_done(record, store):
            unfinished.update(stage for stage, _ in record["stages"])
    for stage in sorted(filter(STAGE_NAME.fullmatch, store.stage_names())):
        for path in sorted(filter(Path.is_file, store.stage(stage).path.glob("*"))):
            if not (saved := _SAVED.fullmatch(path.name)):
                use = Use.SPARE if _LEFT_OVER.fullmatch(path.name) else Use.RECORDS
            elif stage in unfinished or stage not in ends:
                use = Use.UNFINISHED
            elif saved[1] in ("state", "weights") and int(saved[2]) in ends[stage]:
                use = Use.WEIGHTS if saved[1] == "weights" else Use.FINAL_STATES
            else:
                use = Use.SPARE if saved[1] in ("weights", "checkpoint") else Use.STATES
            yield stage, path, use


@contextmanager
def claim_for_cleaning(folder: StageFolder) -> Iterator[bool]:
    """A claim needs room on the disk. Where there is none, no worker can make a new claim either."""
    with ExitStack() as held:
        try:
            is_ours = held.enter_context(folder.claim())
        except OSError as error:
            if not files.is_disk_full(error):
                raise
            is_ours = not folder.is_claimed()
        yield is_ours
