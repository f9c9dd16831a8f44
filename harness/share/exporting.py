"""Packs a sweep's results into a zip archive."""

import io
import json
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from harness import shipped
from harness.errors import InputError
from harness.plan.tasks import require_started
from harness.share import archive
from harness.stages.runs import Run
from harness.store import Store, files
from harness.sweep.file import Sweep


def _without_data(text: str, sweep: Sweep) -> str:
    """Images and videos stay behind. Their fingerprints are enough to name the runs."""
    keys = "|".join(key.rpartition(".")[2] for key, one in sweep.catalog.settings.items() if one.data_kind)

    def replace(setting: re.Match[str]) -> str:
        known = sweep.catalog.data_texts
        paths = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        return setting[1] + re.sub(
            rf"(?<![^\s'\"\[,])({paths})(?![^\s'\"\],}}])", lambda at: known[at[1]], setting[2]
        )

    values = rf"(\b(?:{keys})['\"]?\s*[:=])(\s*\[[^\]]*|(?:\s*\n\s*- .*)+|[^,}}\n]*)"
    return re.sub(values, replace, text) if sweep.catalog.data_texts else text


def _sweep_files(sweep: Sweep) -> tuple[dict[str, bytes], str]:
    """The user's own files, laid out as they are now, and the sweep's place among them."""
    if shipped.is_ours(sweep.path):
        return {}, sweep.path.stem
    found = {sweep.path: sweep.path.read_bytes()}
    own = [reference for reference in sweep.references if not shipped.is_ours(reference.source)]
    found |= {one.target: one.target.read_bytes() for one in own if not shipped.is_ours(one.target)}
    for source, text, target in own:  # a path that leads elsewhere on this machine would not on the next
        wanted = target.stem if shipped.is_ours(target) else os.path.relpath(target, source.parent)
        if Path(text).parts[1:] and text != wanted:
            found[source] = found[source].replace(text.encode(), wanted.encode())
    for path in [path for path in found if path.suffix != ".py" and sweep.catalog.data_texts]:
        found[path] = _without_data(found[path].decode(), sweep).encode()
    for plugin in sweep.catalog.plugins.values():
        found |= plugin.sources.companions()
    top = os.path.commonpath([path.parent for path in found])
    named = {f"sweep/{path.relative_to(top)}": content for path, content in found.items()}
    return named, f"sweep/{sweep.path.relative_to(top)}"


def _final_weights(run: Run, store: Store) -> Iterator[tuple[str, bytes]]:
    folder, end = store.stage(run.stages[-1].name), run.segments[-1].end
    name = f"stages/{run.stages[-1].name}/{folder.file('weights', end).name}"
    if folder.file("weights", end).exists():
        yield name, folder.file("weights", end).read_bytes()
    elif folder.file("state", end).exists():
        import torch

        from harness.learn.runtime import checkpoints

        torch.save(
            checkpoints.agent_alone(checkpoints.load(folder.file("state", end))), buffer := io.BytesIO()
        )
        yield name, buffer.getvalue()


def _members(sweep: Sweep, runs: list[Run], store: Store, weights: bool) -> Iterator[tuple[str, bytes]]:
    sources, main = _sweep_files(sweep)
    overrides = [_without_data(override, sweep) for override in sweep.overrides]
    manifest = {"format": archive.FORMAT, "name": sweep.name, "sweep": main, "overrides": overrides}
    yield archive.MANIFEST, json.dumps(manifest | {"commit": shipped.commit()}, indent=1).encode()
    yield archive.RUNS, "".join(f"{json.dumps(run.record())}\n" for run in runs).encode()
    yield from sources.items()
    for plugin in sweep.catalog.plugins.values():
        main_copy = store.plugin(plugin.sources.digest)
        for path in filter(Path.is_file, (main_copy, *sorted(main_copy.with_suffix("").rglob("*")))):
            yield str(path.relative_to(store.root)), path.read_bytes()
    stages = {
        one.name for run in runs for one in (*run.stages, *(wanted.stage for wanted in run.measurements))
    }
    for stage in sorted(stages & store.stage_names()):
        folder = store.stage(stage).path
        for name in sorted(set(archive.RECORDS).intersection(os.listdir(folder))):  # noqa: PTH208
            yield f"stages/{stage}/{name}", (folder / name).read_bytes()
    for run in {(run.stages[-1].name, run.segments[-1].end): run for run in runs if weights}.values():
        yield from _final_weights(run, store)


def _is_an_export(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as opened:
        return opened.comment == archive.COMMENT


def export(sweep: Sweep, runs: list[Run], store: Store, path: Path, weights: bool) -> None:
    if path.exists() and not _is_an_export(path):
        raise InputError(f"{path} exists, and the harness did not write it; choose another name with --out")
    require_started(sweep.name, runs, store)
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        files.replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as packed,
    ):
        packed.comment = archive.COMMENT
        for name, content in _members(sweep, runs, store, weights):
            packed.writestr(name, content, zipfile.ZIP_STORED if name.endswith(".pt") else None)
