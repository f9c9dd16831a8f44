"""Settings that name a user's images, videos or colours. Such a setting's value stands for their content.

So a stage's name changes with the files and not with their place, and jobs read a copy in the store.
"""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import InputError, StageError
from harness.store import Store
from harness.store.files import replacing

FINGERPRINT = re.compile(r"sha:[0-9a-f]{16}")


@dataclass(frozen=True)
class DataKind:
    """Among a setting's annotations, it says which files the setting takes."""

    noun: str
    suffixes: tuple[str, ...]
    check: Callable[[io.BytesIO], object]  # raises if a file cannot be used
    most: int = 1  # of a folder's files, evenly spread by name; 1 for a setting that names a file
    prepare: Callable[[list[io.BytesIO], int], Any] | None = None  # for an augmentation, at a frame's side


@dataclass(frozen=True)
class UserData:
    kind: DataKind
    files: tuple[Path, ...]
    fingerprint: str

    @classmethod
    def read(cls, path: Path, kind: DataKind) -> "UserData":
        digest = hashlib.sha256()
        try:
            files = [path] if kind.most == 1 else _listing(path, kind)
            for file in files:
                digest.update(hashlib.sha256(file.read_bytes()).digest())
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        return cls(kind, tuple(files), f"sha:{digest.hexdigest()[:16]}")

    def keep_in(self, store: Store) -> None:
        """Also finds any file that cannot be decoded, before training starts."""
        if (path := _copy_of(self.fingerprint, store)).exists():
            return
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as packed, zipfile.ZipFile(packed, "w") as copy:
            for number, file in enumerate(self.files):
                try:
                    self.kind.check(io.BytesIO(content := file.read_bytes()))
                except Exception as error:  # each decoder has errors of its own
                    raise InputError(f"{file} is not usable as {self.kind.noun}: {error}") from None
                copy.writestr(f"{number:06d}", content)


def _listing(folder: Path, kind: DataKind) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    found = sorted(
        f"{inside}/{name}"
        for inside, _, names in os.walk(folder, onerror=refuse, followlinks=True)
        for name in names
        if name.lower().endswith(kind.suffixes) and not name.startswith(".")
    )
    if not found:
        raise InputError(f"{folder} holds no {kind.noun} ({', '.join(kind.suffixes)})")
    count = min(len(found), kind.most)
    return [Path(found[number * len(found) // count]) for number in range(count)]


def _copy_of(fingerprint: str, store: Store) -> Path:
    return store.root / "data" / f"{fingerprint.removeprefix('sha:')}.zip"


def require(fingerprints: Iterable[str], store: Store) -> None:
    if lacking := [one for one in fingerprints if not _copy_of(one, store).exists()]:
        raise InputError(f"{store.root} lacks the files of {lacking[0]}; give their path in its place")


def stored_files(fingerprint: str, store: Store) -> list[io.BytesIO]:
    try:
        with zipfile.ZipFile(path := _copy_of(fingerprint, store)) as copy:
            return [io.BytesIO(copy.read(name)) for name in copy.namelist()]
    except (FileNotFoundError, zipfile.BadZipFile):
        raise StageError(f"{path} is missing or damaged; delete it and run the sweep again") from None
