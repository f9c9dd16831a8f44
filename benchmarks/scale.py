"""Planning, status and reports on the paper's store and on one ten times its size. The scores are made up."""

import json
import random
import tempfile

from benchmarks.common import harness
from harness.plan.runs import plan_runs
from harness.stages.runs import Run
from harness.store import Store
from harness.sweep.file import load_sweep


def fill(runs: list[Run], store: Store) -> None:
    store.create()
    rng, positions = random.Random(0), {}
    for run in runs:
        for measurement in run.measurements:
            positions.setdefault(measurement.stage.name, set()).update(measurement.positions)
        for stage, segment in zip(run.stages, run.segments, strict=True):
            store.stage(stage.name).path.mkdir(exist_ok=True)
            if not segment.spec.distils and stage.spec.method.name == "ucb_inda":
                arms = [arm.name for arm in stage.spec.augmentations]
                records = (
                    {"step": step, "arm": rng.choice(arms)} for step in range(0, segment.end, segment.stride)
                )
                (store.stage(stage.name).path / "metrics.jsonl").write_text(
                    "\n".join(map(json.dumps, records))
                )
    for name, wanted in positions.items():
        store.stage(name).path.mkdir()
        top = rng.uniform(6, 9)
        scores = {
            position: {"score": top * (position / max(wanted)) ** 0.4 + rng.gauss(0, 0.2), "episodes": 1}
            for position in wanted
        }
        (store.stage(name).path / "scores.json").write_text(json.dumps(scores))


def scale() -> None:
    for seeds in ("seed=0..4", "seed=0..49"):
        with tempfile.TemporaryDirectory() as folder:
            runs, arguments = plan_runs(load_sweep("paper", [seeds])), ("paper", seeds, "--store", folder)
            timings = {"plan, empty": harness("plan", *arguments)}
            fill(runs, Store(folder))
            timings |= {command: harness(command, *arguments) for command in ("plan", "status", "results")}
            timings["report"] = harness("report", *arguments, "--out", f"{folder}/report")
            print(
                f"{len(runs):,} runs:",
                "; ".join(f"{k} {t.seconds:.1f} s, {t.peak_gb:.2f} GB" for k, t in timings.items()),
            )
