"""Locks that hold across nodes on any disk that renames atomically.

A lock has two parts. The kernel's lock ends with its process, but on some disks only its own node sees it.
So the owner also holds a lease: a folder with one file, which the owner keeps renaming to the present time.
Another node takes a lease over by deleting that file once it is old. The rename and the deletion cannot both
succeed, so an owner that was only slow finds out before it saves anything.
"""

import errno
import fcntl
import os
import struct
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from harness.errors import StageError

LEASE_SECONDS = float(os.environ.get("HARNESS_LEASE_SECONDS", 180))
# Open-file-description locks tell threads apart. The fields: type, whence, start, length (0 for all), pid.
_FLOCK = struct.Struct("hhqqi4x")
_WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
_NO_KERNEL_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_NODE = uuid.uuid5(
    uuid.UUID(Path("/proc/sys/kernel/random/boot_id").read_text().strip()),
    os.environ.get("SLURMD_NODENAME", ""),
).hex


class LostLock(StageError):
    """This process was silent for so long that another node took over its work."""


class _Lease:
    def __init__(self, lock_path: Path, scope: str) -> None:
        """Processes with the same `scope` see each other's kernel locks."""
        self.folder, self._scope = _lease_folder(lock_path), scope
        self._name, self._renaming = self._new_name(), threading.Lock()
        self.is_lost, self._released = False, threading.Event()

    def _new_name(self) -> str:
        return f"{self._scope}_{uuid.uuid4().hex}_{time.time():.1f}"

    def take(self) -> bool:
        """Call with the kernel's lock held. A folder cannot be renamed over one that holds a file."""
        names = _names_in(self.folder)
        if any(_is_live(name, self._scope) for name in names):
            return False
        offer = self.folder.with_name(f".{uuid.uuid4().hex}.offer")
        offer.mkdir()
        try:
            (offer / self._name).touch(exist_ok=False)
            for name in names:
                (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # not every disk renames over an empty folder
                self.folder.rmdir()
            offer.rename(self.folder)
        except OSError as error:
            (offer / self._name).unlink(missing_ok=True)
            offer.rmdir()
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return False
            raise
        threading.Thread(target=self._keep, name="lease", daemon=True).start()
        return True

    def renew(self) -> None:
        with self._renaming:
            try:
                (self.folder / self._name).rename(self.folder / (name := self._new_name()))
                self._name = name
            except FileNotFoundError:
                self.is_lost = True

    def _keep(self) -> None:
        while not (self._released.wait(LEASE_SECONDS / 6) or self.is_lost):
            with suppress(OSError):  # the disk may be back in time
                self.renew()

    def release(self) -> None:
        self._released.set()
        with self._renaming, suppress(OSError):
            (self.folder / self._name).unlink()
            self.folder.rmdir()


_held: list[_Lease] = []


def _lease_folder(lock_path: Path) -> Path:
    return lock_path.with_name(f".{lock_path.name}.lease")


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except FileNotFoundError:
        return []


def _is_live(name: str, own_scope: str) -> bool:
    """Of a lease whose kernel lock is free here. If its owner shares our scope, that owner has died."""
    try:
        scope, _, renewed = name.split("_")
        return scope != own_scope and time.time() < float(renewed) + LEASE_SECONDS
    except ValueError:  # not a lease, but a file such as .DS_Store
        return False


def _ask_kernel(file: IO[bytes], command: int) -> tuple[bool, str]:
    """Whether nobody else has the kernel's lock, and the scope in which that answer holds."""
    try:
        kind = _FLOCK.unpack(fcntl.fcntl(file, command, _WHOLE_FILE))[0]
    except (BlockingIOError, PermissionError):
        return False, ""
    except OSError as error:
        if error.errno not in _NO_KERNEL_LOCKS:
            raise
        return True, uuid.uuid4().hex
    return command == fcntl.F_OFD_SETLK or kind == fcntl.F_UNLCK, f"{_NODE}-{os.fstat(file.fileno()).st_dev}"


@contextmanager
def lock(path: Path, wait: bool = False) -> Iterator[bool]:
    """Hold a lock for the length of the block. Yields False if somebody else has it."""
    pause = 0.02
    while True:
        with path.open("ab") as file:
            is_free, scope = _ask_kernel(file, fcntl.F_OFD_SETLK)
            if is_free and (lease := _Lease(path, scope)).take():
                _held.append(lease)
                try:
                    yield True
                finally:
                    _held.remove(lease)
                    lease.release()
                return
        if not wait:
            break
        time.sleep(pause := min(2 * pause, 1))
    yield False


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            is_free, scope = _ask_kernel(file, fcntl.F_OFD_GETLK)
    except FileNotFoundError:
        return False
    return not is_free or any(_is_live(name, scope) for name in _names_in(_lease_folder(path)))


def confirm(folder: Path, renew: bool = False) -> None:
    """Raise if this process has lost a lock in `folder`. With `renew` it asks the disk, and is certain."""
    for lease in [lease for lease in _held.copy() if lease.folder.parent == folder]:
        if renew:
            lease.renew()
        if lease.is_lost:
            raise LostLock(f"another node has taken over {folder}, since this one was silent for too long")
