"""One folder for each time that work was started: what was asked for, and whether it is still wanted."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from harness.errors import InputError, choose
from harness.store import files, locks
from harness.store.root import Store


@dataclass(frozen=True)
class Launch:
    path: Path

    @classmethod
    def create(cls, store: Store, record: dict[str, Any]) -> "Launch":
        moment = datetime.now(timezone.utc).strftime("%Y%m%d-%H%M%S-%f")
        launch = cls(store.root / "launches" / f"{moment}-{uuid.uuid4().hex[:4]}")
        launch.path.mkdir()
        files.write_json(launch.path / "launch.json", record)
        return launch

    @property
    def record(self) -> dict[str, Any]:
        return files.read_record(self.path / "launch.json") or {}

    @property
    def arguments(self) -> list[str]:
        """The sweep or study file that it was started from, and the overrides as they were typed."""
        record = self.record
        return [record["source"], *record.get("overrides", ())]

    @property
    def job_name(self) -> str:
        return f"harness-{self.path.name}"

    def hold(self) -> AbstractContextManager[bool]:
        """Held for as long as a local launch works, or a cluster launch is being submitted."""
        return locks.lock(self.path / "lock")

    def is_held(self) -> bool:
        return locks.is_locked(self.path / "lock")

    def end(self, how: str, cause: str = "") -> None:
        """`how` is finished, cancelled or crashed."""
        files.write_json(self.path / "ended.json", {"how": how, "cause": cause})

    @property
    def ending(self) -> dict[str, str] | None:
        return files.read_record(self.path / "ended.json", how=str)

    def replace(self) -> None:
        """A later launch has another profile. This one's running jobs go on, but submit no more."""
        (self.path / "replaced").touch()

    @property
    def is_replaced(self) -> bool:
        return (self.path / "replaced").exists()

    def add_runs(self, records: Iterable[dict[str, Any]]) -> None:
        files.append_lines(self.path / "runs.jsonl", records)

    def runs(self) -> Iterator[dict[str, Any]]:
        return files.read_lines(self.path / "runs.jsonl")


def launches(store: Store) -> list[Launch]:
    """Oldest first."""
    return [Launch(path.parent) for path in sorted(store.root.glob("launches/*/launch.json"))]


def launch_count(store: Store) -> int:
    return sum(1 for _ in store.root.glob("launches/*"))


def run_records(store: Store) -> Iterator[dict[str, Any]]:
    """Every run that a sweep or a study has ever asked for, or that was imported."""
    for folder in ("imports", "launches", "studies"):
        for path in sorted(store.root.glob(f"{folder}/*/runs.jsonl")):
            yield from files.read_lines(path)


def find_run(store: Store, text: str) -> dict[str, Any]:
    """The run with this name, or the only one whose name holds this text."""
    records = {record["name"]: record for record in run_records(store)}
    if not records:
        raise InputError(f"no run has been started in {store.root}")
    matches = [text] if text in records else [name for name in records if text in name]
    if len(matches) > 1:
        raise InputError(f"'{text}' fits {len(matches)} runs, such as {', '.join(matches[:5])}")
    return records[matches[0] if matches else choose(text, records, "run")]
