"""The top of a store: its format version, its stages and its copies of plug-ins."""

import os
from pathlib import Path

from harness.errors import InputError
from harness.store import files
from harness.store.folder import StageFolder

FORMAT = 1


class Store:
    """Opening a store writes nothing; `create` does."""

    def __init__(self, root: str | Path = "runs") -> None:
        self.root = Path(root).expanduser().resolve()
        self._stages = str(self.root / "stages")
        self.looks = 0  # how often a stage's folder was asked for, which measures the load on the disk
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"the store must be a folder, and {root} is a file")
        if (marker := self.root / "store.json").exists():
            record = files.read_json(marker)
            found = record.get("format") if isinstance(record, dict) else None
            if found is None:
                raise InputError(f'{marker} is damaged; this release writes {{"format": {FORMAT}}} there')
            if found != FORMAT:
                raise InputError(f"{root} has store format {found} and this release reads {FORMAT}; upgrade")

    def create(self) -> None:
        for name in ("stages", "launches", "plugins"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        if not (self.root / "store.json").exists():
            files.write_json(self.root / "store.json", {"format": FORMAT})

    def existing(self) -> "Store":
        """For commands that only read, where a mistyped path would pass for a store with no results."""
        if not (self.root / "store.json").exists():
            raise InputError(
                f"there is no store at {self.root}; name the folder that `run` wrote with --store"
            )
        return self

    def stage(self, name: str) -> StageFolder:
        self.looks += 1
        return StageFolder(f"{self._stages}/{name}")

    def stage_names(self) -> set[str]:
        return set(os.listdir(self._stages)) if Path(self._stages).is_dir() else set()  # noqa: PTH208

    def plugin(self, digest: str) -> Path:
        return self.root / "plugins" / f"{digest}.py"
