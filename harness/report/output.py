"""Puts a report's files into the user's folder, and touches only files that the harness wrote there."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import InputError
from harness.report.labels import listed
from harness.store import files

MANIFEST = ".harness-files.json"  # for each file that we wrote: its checksum, and the sweep that it came from
# Release 0.1 kept no manifest, so its files are known by how they begin.
_FIRST_RELEASE = {
    "index.html": rb"<!doctype html>.*?Click a score to see what is behind it\.",
    "paper.tex": rb"\\documentclass\{article\}\n.*?\\extrafloats\{500\}\\setcounter\{topnumber\}\{4\}",
    "best.yaml": rb"# The best of \d+ trials, with the value ",
    ".tex": rb"% Needs booktabs",
    ".md": rb"\*\*[^\n]*\*\*\n\n\| ",
    ".csv": rb"[^\n]*column,value,std,seeds,shown,best,title\n",
    ".pdf": rb"%PDF.*Matplotlib",
    ".png": rb"\x89PNG.*?Matplotlib",
}


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _written_by_the_first_release(folder: Path) -> list[Path]:
    def is_ours(path: Path) -> bool:
        pattern = _FIRST_RELEASE.get(path.name) or _FIRST_RELEASE[path.suffix]
        return path.is_file() and bool(re.match(pattern, path.read_bytes(), re.DOTALL))

    names, stems = [], []
    if is_ours(index := folder / "index.html"):
        names, stems = ["index.html", "paper.tex"], re.findall(r'<h2 id="([\w-]+)"', index.read_text("utf-8"))
    if is_ours(folder / "trials.csv"):
        names, stems = [*names, "best.yaml"], [*stems, "trials"]
    names += [f"{stem}.{suffix}" for stem in stems for suffix in ("tex", "md", "csv", "pdf", "png")]
    return [folder / name for name in names if is_ours(folder / name)]


@contextmanager
def output_folder(folder: Path, source: str) -> Iterator[Path]:
    """Yields a scratch folder, whose files then go into `folder`: all of them, or none.

    Files that an earlier report of the same `source` left there are removed, so that none passes for new.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out must be a folder, and {folder} is a file")
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        new = {path.name: path for path in Path(scratch).iterdir()}
        manifest = files.read_record(folder / MANIFEST)
        if manifest is None:
            manifest = {
                path.name: [_checksum(path), source] for path in _written_by_the_first_release(folder)
            }
        present = {path.name for path in folder.iterdir()} if folder.exists() else set()
        ours = {
            name: entry
            for name, entry in manifest.items()
            if name in present and entry[:1] == [_checksum(folder / name)]
        }
        theirs = [
            name
            for name in sorted(present & new.keys() - ours.keys())
            if _checksum(folder / name) != _checksum(new[name])
        ]
        if theirs:
            raise InputError(
                f"nothing was written: {folder} holds {listed(theirs)}, which the harness did not write "
                "or which "
                "changed since. Choose another folder with --out, or move that away"
            )
        folder.mkdir(parents=True, exist_ok=True)
        for name in [name for name, (_, owner) in ours.items() if owner == source and name not in new]:
            (folder / name).unlink()
            del ours[name]
        for name, path in new.items():
            files.write_bytes(folder / name, path.read_bytes(), durable=False)
        written = ours | {name: [_checksum(path), source] for name, path in new.items()}
        files.write_json(folder / MANIFEST, dict(sorted(written.items())))
