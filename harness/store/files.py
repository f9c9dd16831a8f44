"""Writes and locks that are safe on a shared disk."""

import errno
import fcntl
import json
import os
import struct
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Open-file-description locks end with their process, are honoured across the nodes of NFS, Lustre and
# GPFS, and tell threads apart. The fields are: type, whence, start, length (0 for all) and pid.
_FLOCK = struct.Struct("hhqqi4x")
_WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_bytes(path: Path, data: bytes | memoryview, durable: bool = True) -> None:
    """Write, then rename: readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
    with path.open("a+b") as file:
        torn = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" * torn + "".join(f"{json.dumps(value)}\n" for value in values).encode())


def read_lines(path: Path) -> Iterator[Any]:
    """The whole lines of a JSON lines file."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue


@contextmanager
def lock(path: Path, wait: bool = False) -> Iterator[bool]:
    """Hold a lock for the length of the block. Yields False if somebody else has it."""
    with path.open("ab") as file:
        try:
            fcntl.fcntl(file, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, _WHOLE_FILE)
            held = True
        except (BlockingIOError, PermissionError):
            held = False
        yield held


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            holder = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _WHOLE_FILE)
    except FileNotFoundError:
        return False
    return bool(_FLOCK.unpack(holder)[0] != fcntl.F_UNLCK)


def locks_are_local(path: Path) -> bool:
    """Whether `path` is on a network disk that is mounted so that other nodes do not see its locks."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    above = [mount for mount in reversed(mounts) if path.is_relative_to(mount[1])]
    options = max(above, key=lambda mount: len(mount[1]))[3].split(",")
    return not {"nolock", "localflock", "noflock", "local_lock=all", "local_lock=posix"}.isdisjoint(options)
