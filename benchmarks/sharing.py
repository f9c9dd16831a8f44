"""Exports, mirrors and the web page, on the paper's store with made-up scores and training logs."""

import json
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import harness as library
from benchmarks.common import harness
from benchmarks.scale import fill
from harness.plan.runs import plan_runs
from harness.stages.runs import Run, Segment
from harness.store import Store

DIAGNOSTICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "grad_norm")


def _log(segment: Segment) -> str:
    """As long as a real one, and with random digits, so that it compresses no better."""
    rng, lines = random.Random(0), []
    every = 1024 if segment.spec.distils else max(segment.stride, 1000)
    for step in range(segment.begin + every, segment.end + 1, every):
        names = (*DIAGNOSTICS, "explained_variance", "episode_length")
        record = {name: float(f"{rng.lognormvariate(-2, 1):.4g}") for name in names}
        record |= {"loss": rng.gauss(0, 1), "episodes": rng.randrange(99), "return": rng.randrange(999) / 97}
        lines.append(json.dumps(record | {"step": step, "time": round(1.8e9 + step / 29_000, 3)}))
    return "\n".join([*lines, ""])


def _add_logs(runs: list[Run], store: Store) -> None:
    """Logs of one length are links to one file, which spares the disk."""
    longest = {}
    for run in runs:
        for stage, segment in zip(run.stages, run.segments, strict=True):
            longest[stage] = max(longest.get(stage, segment), segment, key=lambda one: one.end)
    for stage, segment in longest.items():
        stage.save(store)
        if not (model := store.root / f"{segment.begin}-{segment.end}-{segment.stride}").exists():
            model.write_text(_log(segment))
        (log := store.stage(stage.name).path / "metrics.jsonl").unlink(missing_ok=True)
        os.link(model, log)


def sharing(seeds: str = "seed=0..4") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), plan_runs(library.load_sweep("paper", [seeds]))
        fill(runs, store := Store(folder / "runs"))
        _add_logs(runs, store)

        def timed(name: str, *arguments: object, output: str = "") -> None:
            took = harness(*arguments)
            size = f", {(folder / output).stat().st_size / 1e6:.0f} MB" if output else ""
            print(
                f"{len(runs):,} runs, {name}: {took.seconds:.0f} s, {took.peak_gb:.1f} GB{size}", flush=True
            )

        paper = ("paper", seeds, "--store", store.root)
        timed("status", "status", *paper)
        timed("report", "report", *paper, "--out", folder / "report", output="report/index.html")
        timed("export", "export", *paper, "--out", folder / "all.zip", output="all.zip")
        for name in ("import", "import again"):
            timed(name, "import", folder / "all.zip", "--store", folder / "home")
        shutil.rmtree(folder / "home")
        for name in ("tensorboard", "tensorboard again"):
            timed(name, "tensorboard", *paper, "--out", folder / "tensorboard")
        for points in (100, None):
            began = time.monotonic()
            frame = library.metrics("paper", store.root, [seeds], points)
            size = f"{len(frame):,} rows, {frame.memory_usage().sum() / 1e9:.2f} GB"
            print(f"metrics with points={points}: {time.monotonic() - began:.0f} s, {size}", flush=True)
