"""Writes event files for TensorBoard. The store's JSON lines remain the record."""

import struct
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from harness.share.mirror import Point, config
from harness.stages.runs import Run

EVENTS = "events.out.tfevents.harness"


def _with_checksum(data: bytes) -> bytes:
    """As a TFRecord has it. TensorBoard's own writer computes that slowly, in Python."""
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _record(event: Event) -> bytes:
    data = event.SerializeToString()
    return _with_checksum(struct.pack("<Q", len(data))) + _with_checksum(data)


@lru_cache(256)
def _blank_event(group: str, *names: str) -> tuple[Event, list[Any]]:
    """An event and its values. Filling one in again is several times faster than building it."""
    event = Event()
    return event, [event.summary.value.add(tag=f"{group}/{name}") for name in names]


def _event(point: Point) -> Event:
    event, values = _blank_event(point.group, *point.values)
    event.wall_time, event.step = point.time or 0, point.step
    for value, number in zip(values, point.values.values(), strict=True):
        value.simple_value = number
    return event


@dataclass
class TensorBoard:
    folder: Path

    def cursor_path(self, run: Run) -> Path:
        if not (path := self.folder / run.name / ".cursor.json").with_name(EVENTS).exists():
            path.unlink(missing_ok=True)
        return path

    def write(self, run: Run, points: list[Point], written: int) -> int:
        (folder := self.folder / run.name).mkdir(parents=True, exist_ok=True)
        with (folder / EVENTS).open("ab") as file:
            file.truncate(written)  # of what an interrupted export left
            if not written:
                file.write(_record(Event(file_version="brain.Event:2")))
                file.write(_record(Event(summary=hparams_pb(config(run), run.name, start_time_secs=0))))
            file.writelines(_record(_event(point)) for point in points)
        return (folder / EVENTS).stat().st_size

    def finish(self, run: Run) -> None:
        pass
