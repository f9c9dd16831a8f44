"""Reads and writes that are safe on a shared disk."""

import errno
import json
import mmap
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from harness.store import locks


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write, then rename: readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        locks.confirm(path.parent, renew=durable)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes | memoryview, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(data)


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_bytes(path, json.dumps(value, indent=1).encode() + b"\n", durable)


def read_json(path: Path | str) -> Any:
    """The contents of a file, or None where it is absent or damaged."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - `status` reads thousands of these
            return json.loads(file.read())
    except (FileNotFoundError, ValueError):
        return None


def has_fields(record: Any, **kinds: Any) -> bool:
    return isinstance(record, dict) and all(isinstance(record.get(key), kind) for key, kind in kinds.items())


def read_record(path: Path | str, **kinds: Any) -> dict[str, Any] | None:
    """A JSON object with fields of these types. A file that holds anything else counts as damaged."""
    return record if has_fields(record := read_json(path), **kinds) else None


def append_lines(path: Path, values: Iterable[Any]) -> None:
    """Add JSON lines. After a half-written line it starts a new one, so that the two never fuse."""
    locks.confirm(path.parent)
    with path.open("a+b") as file:
        torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" * torn + "".join(f"{json.dumps(value)}\n" for value in values).encode())


def read_bytes(path: Path) -> bytes:
    """Nothing, where the file is absent."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def parse_lines(text: bytes) -> Iterator[Any]:
    """The whole lines of JSON in a text."""
    for line in text.splitlines():
        try:
            yield from_json(line)
        except ValueError:
            continue


def read_lines(path: Path) -> Iterator[Any]:
    return parse_lines(read_bytes(path))


def sample_lines(path: Path, count: int) -> bytes:
    """About `count` evenly spread lines, with the first and the last. The others are not read."""
    if not (path.exists() and path.stat().st_size):
        return b""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        offsets = ((len(text) - 1) * number // (count - 1) for number in range(count))
        starts = sorted({text.rfind(b"\n", 0, offset) + 1 for offset in offsets})
        return b"\n".join(text[start : text.find(b"\n", start)] for start in starts)
