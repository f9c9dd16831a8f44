"""Merges an exported archive into a store. It trusts nothing in the archive, and runs none of it."""

import hashlib
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from harness.errors import InputError
from harness.learn.plugins.sources import Sources
from harness.share import archive
from harness.share.merging import conflict, merge
from harness.store import Store, files
from harness.store.folder import STAGE_NAME

_LITTER = re.compile(r"(^|/)(__MACOSX/|\.DS_Store$|Thumbs\.db$)|/$")  # from unpacking it and packing it again


@dataclass
class Imported:
    runs: int
    arguments: list[str]  # that name the sweep in a command
    has_plugins: bool
    conflicts: dict[str, str] = field(default_factory=dict)  # the cause, for each run that was left out


class _Archive:
    """Checks the names and sizes of all members before anything is written."""

    def __init__(self, packed: zipfile.ZipFile) -> None:
        self._packed = packed
        infos = [info for info in packed.infolist() if not _LITTER.search(info.filename)]
        manifests = [info.filename for info in infos if info.filename.rpartition("/")[2] == archive.MANIFEST]
        if not manifests:
            raise ValueError("`harness export` did not write it")
        if len(infos) > archive.MAX_MEMBERS or any(one.file_size > archive.MAX_MEMBER_BYTES for one in infos):
            raise ValueError(f"it is past the limit of {archive.MAX_MEMBERS:,} files of 1 GB each")
        top = min(manifests, key=len).removesuffix(archive.MANIFEST)
        self.members = {info.filename.removeprefix(top): info for info in infos}
        self.manifest = json.loads(self.read(archive.MANIFEST))
        if not files.has_fields(self.manifest, format=int, name=str, sweep=str, overrides=list):
            raise ValueError("`harness export` did not write its manifest")
        if self.manifest["format"] != archive.FORMAT:
            raise ValueError(f"it has format {self.manifest['format']}, and this release reads 1; upgrade")
        self.stages: dict[str, list[str]] = defaultdict(list)
        for name in self.members:
            self._sort(name)
        self.runs = [json.loads(line) for line in self.read(archive.RUNS).splitlines()]
        if not all(map(_is_a_run, self.runs)):
            raise ValueError(f"{archive.RUNS} is damaged")

    def _sort(self, name: str) -> None:
        match parts := name.split("/"):
            case _ if {"", ".", ".."}.intersection(parts) or "\\" in name:
                raise ValueError(f"its member {name!r} leads outside the store")
            case ["stages", stage, file] if STAGE_NAME.fullmatch(stage) and (
                file in archive.RECORDS or archive.WEIGHTS.fullmatch(file)
            ):
                self.stages[stage].append(file)
            case ["sweep" | "plugins", _, *_] | [archive.MANIFEST | archive.RUNS]:
                pass
            case _:
                raise ValueError(f"its member {name!r} is nothing that an export holds")

    def read(self, name: str) -> bytes:
        return self._packed.read(self.members[name])

    def stage_files(self, stage: str, weights: bool = True) -> dict[str, bytes]:
        names = (name for name in self.stages[stage] if weights or name in archive.RECORDS)
        return {name: self.read(f"stages/{stage}/{name}") for name in names}

    def under(self, folder: str) -> list[str]:
        return sorted(name for name in self.members if name.startswith(f"{folder}/"))

    def unpack(self, names: list[str], target: Path) -> None:
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(self.read(name))


def _stages_of(record: dict[str, Any]) -> list[str]:
    evaluations = (name for _, name, _ in (*record["finals"], *record["curves"]))
    return [*(name for name, _ in record["stages"]), *evaluations]


def _is_a_run(record: Any) -> bool:
    if not files.has_fields(record, name=str, stages=list, finals=list, curves=list):
        return False
    return "/" not in record["name"] and all(map(STAGE_NAME.fullmatch, _stages_of(record)))


def _keep_plugins(packed: _Archive, store: Store) -> None:
    """Workers run the store's copy of a plug-in, so other code must not come in under a plug-in's name."""
    with tempfile.TemporaryDirectory() as scratch:
        packed.unpack(packed.under("plugins"), Path(scratch))
        found = [Sources.from_store(Store(scratch), path.stem) for path in Path(scratch).glob("plugins/*.py")]
        if altered := [one.digest for one in found if one.digest != one.compute_digest()]:
            raise ValueError(f"its plug-in {altered[0]} is not the code that its name stands for")
        store.create()
        for sources in found:
            sources.keep_in(store)


def _keep_sweep(packed: _Archive, store: Store) -> Path:
    """Its folder's name comes from its contents, so a second import leaves the first alone."""
    names, digest = [archive.RUNS, *packed.under("sweep")], hashlib.sha256()
    for name in names:
        digest.update(name.encode() + packed.read(name))
    label = re.sub(r"[^\w-]", "_", packed.manifest["name"])[:40]
    if not (folder := store.root / "imports" / f"{label}-{digest.hexdigest()[:8]}").exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            packed.unpack(names, Path(scratch, "copy"))
            Path(scratch, "copy").rename(folder)
    return folder


def _merge_stages(packed: _Archive, store: Store) -> dict[str, str]:
    """A conflict keeps out all the stages that begin with the same one, or a run would mix two trainings."""
    families: dict[str, dict[str, None]] = defaultdict(dict)
    for record in packed.runs:
        families[record["stages"][0][0]] |= dict.fromkeys(filter(packed.stages.get, _stages_of(record)))
    existing, causes = store.stage_names(), {}
    for first, stages in families.items():
        found = (
            conflict(store, name, packed.stage_files(name, False)) for name in stages if name in existing
        )
        cause = next(filter(None, found), None)
        for name in stages:
            cause = cause or merge(store, name, packed.stage_files(name))
        causes[first] = cause
    return {record["name"]: cause for record in packed.runs if (cause := causes[record["stages"][0][0]])}


def import_archive(path: Path, store: Store) -> Imported:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    try:
        with zipfile.ZipFile(path) as opened:
            packed = _Archive(opened)
            nearest = next(folder for folder in (store.root, *store.root.parents) if folder.exists())
            if (size := sum(one.file_size for one in opened.infolist())) > shutil.disk_usage(nearest).free:
                raise ValueError(f"it unpacks to {size / 1e9:.1f} GB, more than is free at {nearest}")
            _keep_plugins(packed, store)
            folder, conflicts = _keep_sweep(packed, store), _merge_stages(packed, store)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is no zip archive, or is damaged ({error}); copy it again") from None
    except (ValueError, KeyError, TypeError, IndexError, SyntaxError, RuntimeError) as error:
        raise InputError(f"cannot import {path}: {error}") from None
    name = packed.manifest["sweep"]
    sweep = str(folder / name) if name in packed.members else PurePosixPath(name).stem
    has_plugins = any(member.endswith(".py") for member in packed.members)
    return Imported(
        len(packed.runs), [sweep, *map(str, packed.manifest["overrides"])], has_plugins, conflicts
    )
