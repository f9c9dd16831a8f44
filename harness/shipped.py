"""The package as installed: the files that travel with it, and the version of its code."""

import hashlib
import json
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from harness.errors import InputError, choose

VERSION = "0.1.0"
PACKAGE = Path(__file__).resolve().parent
# A wheel carries the three folders inside the package; a checkout has them beside it.
ROOT = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent


def locate(name: str | Path, folder: str, beside: Path = Path(), other_than: Path | None = None) -> Path:
    """Resolve a path, with or without its `.yaml`, or else the name of a shipped file."""
    for suffix in ("", ".yaml", ".yml"):
        path = beside / Path(f"{name}{suffix}").expanduser()
        # A user's own `paper.yaml` may include the shipped `paper`.
        if path.is_file() and not (suffix and path.resolve() == other_than and _is_shipped(name, folder)):
            return path.resolve()
    names = {path.stem: path for path in sorted((ROOT / folder).rglob("*.yaml"))}
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise InputError(f"no such file: {beside / name}")
    return names[choose(name, names, "file or shipped name")]


def _is_shipped(name: str | Path, folder: str) -> bool:
    return any(path.stem == name for path in (ROOT / folder).rglob("*.yaml"))


def is_ours(path: Path) -> bool:
    """Whether a sweep or a declaration came with the package."""
    return any(path.is_relative_to(ROOT / folder) for folder in ("sweeps", "paper_tables"))


def source_files() -> list[Path]:
    return sorted(PACKAGE.rglob("*.py"))


def code_digest() -> str:
    digest = hashlib.sha256()
    for path in source_files():
        digest.update(f"{path.relative_to(PACKAGE)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def commit() -> str | None:
    """The commit of a checkout, of the checkout behind a frozen copy, or of an install from git."""
    if (PACKAGE / "COMMIT").exists():
        return (PACKAGE / "COMMIT").read_text() or None
    if (ROOT / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    for installed in metadata.distributions(name="augmentation-harness"):
        return json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
    return None


def python_command(module: str, call: str) -> list[str]:
    """Runs a function of this very copy of the package in a new process, whatever the folder holds."""
    # Importing torch makes many lasting objects, which the collector would otherwise go over many times.
    importing = f"gc.disable(); import {module}; gc.enable()"
    code = f"import gc, sys; sys.path[0] = {str(PACKAGE.parent)!r}; {importing}; {module}.{call}"
    return [sys.executable, "-c", code]
