"""Checkpoint files. They hold tensors and plain values alone, so they load with `weights_only=True`."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from harness.errors import StageError
from harness.store import StageFolder, files


class Unreadable(StageError):
    """A saved file is gone or damaged. A damaged one has been set aside, so planning again mends it."""


def save(path: Path, value: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(
        tree_map_only(torch.Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), value), buffer
    )
    files.write_bytes(path, buffer.getbuffer())


def agent_alone(saved: dict[str, Any]) -> dict[str, Any]:
    """The part of a whole state that acting needs."""
    return {key: saved[key] for key in ("position", "weights", "agent") if key in saved}


def set_aside(path: Path) -> None:
    path.replace(path.with_suffix(".damaged"))


def load(path: Path) -> dict[str, Any]:
    try:
        buffer = io.BytesIO(path.read_bytes())
    except FileNotFoundError:
        raise Unreadable(f"{path} is missing") from None
    try:
        if zipfile.ZipFile(buffer).testzip():  # torch does not check the sums
            raise zipfile.BadZipFile("wrong checksum")
        buffer.seek(0)
        return torch.load(buffer, weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, ValueError, EOFError) as error:
        set_aside(path)
        raise Unreadable(f"{path} is damaged ({error}) and was set aside") from None


def first_saved(folder: StageFolder, position: int, *kinds: str) -> Path:
    paths = [folder.file(kind, position) for kind in kinds]
    return next(filter(Path.exists, paths), paths[0])


def load_agent_at(folder: StageFolder, position: int) -> dict[str, Any]:
    return load(first_saved(folder, position, "weights", "state"))
