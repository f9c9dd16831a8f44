"""The files of one stage. Only the process that has its lock writes here."""

import math
import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from harness.store import files, locks

MAX_ATTEMPTS = 3
STAGE_NAME = re.compile(r"[a-z_]+-[0-9a-f]{20}")


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def _is_score(result: Any) -> bool:
    try:
        return (
            type(result["score"]) in (float, int)
            and math.isfinite(result["score"])
            and result["episodes"] > 0
        )
    except (TypeError, KeyError):
        return False


def parse_scores(stored: Any) -> dict[int, dict[str, float]]:
    results = stored.items() if isinstance(stored, dict) else ()
    return {
        int(position): result for position, result in results if position.isdecimal() and _is_score(result)
    }


def parse_metrics(text: bytes) -> list[dict[str, Any]]:
    """One record per step. Where work was redone after a crash, the later record counts."""
    lines = files.parse_lines(text)
    records = {line["step"]: line for line in lines if type(line) is dict and type(line.get("step")) is int}
    return [records[step] for step in sorted(records)]


@dataclass
class Contents:
    """The positions at which a stage has saved something."""

    weights: set[int] = field(default_factory=set)  # enough to evaluate
    state: set[int] = field(default_factory=set)  # enough to go on training, and kept
    checkpoint: set[int] = field(default_factory=set)  # likewise, but replaced by later ones

    def has(self, position: int, whole: bool) -> bool:
        return position in self.state or (not whole and position in self.weights)

    def resume_point(self, position: int) -> int | None:
        """The latest place from which training can go on to `position`."""
        return max((saved for saved in self.state | self.checkpoint if saved <= position), default=None)


class StageFolder:
    def __init__(self, path: str) -> None:
        self._path = path  # text, since making a Path for each of a large sweep's stages is slow

    @property
    def path(self) -> Path:
        return Path(self._path)

    def claim(self) -> AbstractContextManager[bool]:
        self.path.mkdir(exist_ok=True)
        return locks.lock(self.path / "lock")

    def is_claimed(self) -> bool:
        return locks.is_locked(self.path / "lock")

    def file(self, kind: str, position: int) -> Path:
        return self.path / f"{kind}-{position:012d}.pt"

    def contents(self) -> Contents:
        found = Contents()
        try:
            names = os.listdir(self._path)  # noqa: PTH208
        except FileNotFoundError:
            return found
        for name in names:
            kind, _, position = name.removesuffix(".pt").partition("-")
            if position.isdigit() and kind in vars(found):
                getattr(found, kind).add(int(position))
        return found

    def scores(self) -> dict[int, dict[str, float]]:
        """An evaluation's results, by the position of the weights. A damaged one counts as missing."""
        return parse_scores(files.read_json(f"{self._path}/scores.json"))

    def has_scores(self, positions: Iterable[int]) -> bool:
        return self.scores().keys() >= set(positions)

    def add_score(self, position: int, result: dict[str, float]) -> None:
        files.write_json(
            self.path / "scores.json", dict(sorted((self.scores() | {position: result}).items()))
        )

    def add_metrics(self, record: dict[str, Any]) -> None:
        files.append_lines(self.path / "metrics.jsonl", [record])

    def metrics(self, points: int | None = None) -> list[dict[str, Any]]:
        """All of them, or about `points`."""
        path = self.path / "metrics.jsonl"
        return parse_metrics(files.sample_lines(path, points) if points else files.read_bytes(path))

    def log(self, message: str) -> None:
        with (self.path / "log.txt").open("a", encoding="utf-8") as file:
            file.write(f"{now()} {message}\n")

    def read_log(self) -> str:
        path = self.path / "log.txt"
        return path.read_text("utf-8", "replace") if path.exists() else ""

    def report_progress(
        self, position: int, per_second: float, device: str, recent_return: float | None = None
    ) -> None:
        record = {"position": position, "per_second": per_second, "device": device, "return": recent_return}
        files.write_json(self.path / "progress.json", record, durable=False)

    def progress(self) -> dict[str, Any] | None:
        return files.read_record(self.path / "progress.json", position=int, per_second=float | int)

    def record_crash(self, cause: str, final: bool = False) -> None:
        earlier = files.read_record(self.path / "failure.json", attempts=int) or {"attempts": 0}
        attempts = earlier["attempts"] + 1
        self.log(f"attempt {attempts} failed: {cause}")
        record = {"attempts": attempts, "cause": cause, "final": final or attempts >= MAX_ATTEMPTS}
        files.write_json(self.path / "failure.json", record)

    def failure(self) -> str | None:
        """Why the stage was given up, if it was."""
        record = files.read_record(f"{self._path}/failure.json", cause=str, final=bool)
        return record["cause"] if record and record["final"] else None

    def clear_failure(self) -> None:
        self.remove(["failure.json"])

    def remove(self, patterns: Iterable[str]) -> None:
        locks.confirm(self.path)
        for pattern in patterns:
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)
