"""Adds another store's files of a stage to this store's. Nothing that is here gets lost or changed."""

import json
from typing import Any

from harness.share.archive import TEXT_LOGS
from harness.store import Store, files
from harness.store.folder import parse_metrics, parse_scores

_OUTCOMES = ("loss", "return")  # two trainings that agree on these at every step are one


def _scores(theirs: dict[str, bytes]) -> dict[int, dict[str, float]]:
    return parse_scores(json.loads(theirs.get("scores.json", b"{}")))


def _outcome(record: dict[str, Any]) -> list[Any]:
    return [record.get(key) for key in _OUTCOMES]


def conflict(store: Store, name: str, theirs: dict[str, bytes]) -> str | None:
    """How the two stores disagree about a stage, if they do."""
    folder = store.stage(name)
    ours = folder.scores()
    for position, result in _scores(theirs).items():
        if (own := ours.get(position, result)["score"]) != result["score"]:
            return f"{name} scored {own:g} here and {result['score']:g} in the archive"
    here, there = files.read_bytes(folder.path / "metrics.jsonl"), theirs.get("metrics.jsonl", b"")
    if not (here.startswith(there) or there.startswith(here)):
        logged = {record["step"]: record for record in parse_metrics(here)}
        for record in parse_metrics(there):
            if _outcome(logged.get(record["step"], record)) != _outcome(record):
                return f"{name} was trained here too, and differs at step {record['step']:,}"
    return None


def _joined(file: str, here: bytes, there: bytes) -> bytes:
    """A log, with the lines that only the other has."""
    if here.startswith(there) or there.startswith(here):
        return max(here, there, key=len)
    if file in TEXT_LOGS:
        known = set(here.splitlines())
        new = [line for line in there.splitlines() if line not in known]
    else:
        steps = {record["step"] for record in parse_metrics(here)}
        new = [json.dumps(record).encode() for record in parse_metrics(there) if record["step"] not in steps]
    return b"\n".join([here.removesuffix(b"\n"), *new, b""]) if new else here


def merge(store: Store, name: str, theirs: dict[str, bytes]) -> str | None:
    """Returns the cause if it cannot be done."""
    folder = store.stage(name)
    if not folder.path.exists():  # it appears whole, so it needs no lock
        (fresh := store.root / "imports" / f".{name}.partial").mkdir(exist_ok=True)
        for file, content in theirs.items():
            (fresh / file).write_bytes(content)
        fresh.rename(folder.path)
        return None
    if not _changes(store, name, theirs):
        return None
    with folder.claim() as claimed:
        if not claimed:
            return f"{name} is being worked on here; import again later"
        for file, content in _changes(store, name, theirs).items():
            files.write_bytes(folder.path / file, content)
    return None


def _changes(store: Store, name: str, theirs: dict[str, bytes]) -> dict[str, bytes]:
    folder, changed = store.stage(name), {}
    for file, there in theirs.items():
        if file in (*TEXT_LOGS, "metrics.jsonl"):
            if (joined := _joined(file, here := files.read_bytes(folder.path / file), there)) != here:
                changed[file] = joined
        elif file != "scores.json" and not (folder.path / file).exists():
            changed[file] = there
    if (both := _scores(theirs) | (ours := folder.scores())) != ours:
        changed["scores.json"] = json.dumps(dict(sorted(both.items())), indent=1).encode()
    return changed
