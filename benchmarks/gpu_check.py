"""`make gpu-check`: whether this machine trains correctly on each path, and how fast.

Every step is a process of its own with a time limit, so that a crash or a hang costs one line of the summary.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.store import files

ROOT = Path(__file__).parents[1]
SUMMARY_LINES = 40  # of a step's output


@dataclass
class Step:
    name: str
    arguments: list[str]  # for Python
    seconds: float
    environment: dict[str, str] = field(default_factory=dict)
    quiet: bool = False  # whether its output stays out of the summary, unless it fails


def _correctness(path: str, triton: str, tests: list[str], seconds: float) -> list[Step]:
    environment = {"HARNESS_TRITON": triton, "TORCHINDUCTOR_COMPILE_THREADS": "2"}
    pytest = [
        "-m",
        "pytest",
        "-n4",
        "-v",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        *(str(ROOT / "tests" / name) for name in tests),
    ]
    commands = {demo: ["-m", "harness", "run", demo] for demo in ("demo", "demo-dmc", "demo-atari")} | {
        "tests": pytest
    }
    return [
        Step(f"{name}-{path}", arguments, seconds, environment, quiet=True)
        for name, arguments in commands.items()
    ]


def _benchmark(name: str, seconds: float) -> list[Step]:
    return [Step(name, ["-m", "benchmarks", name], seconds)]


# The steps of a round run side by side. The rounds' limits add up to less than 8 minutes.
ROUNDS = {
    "default": [
        Step("doctor", ["-m", "harness", "doctor"], 60),
        *_correctness("default", "0", ["test_gpu.py"], 120),
    ],
    "triton": _correctness("triton", "1", ["test_gpu.py", "test_triton.py"], 120),
    "ppo": _benchmark("ppo", 50),
    "ppo-sweep": _benchmark("ppo-sweep", 40),
    "exda": _benchmark("exda", 45),
    "drq": _benchmark("drq", 60),
    "profile": _benchmark("profile", 35),
}


def carry_out(step: Step, out: Path) -> tuple[bool, str]:
    """Returns whether the step passed, and its part of the summary."""
    log, began = out / f"{step.name}.log", time.monotonic()
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | step.environment | {"PYTHONPATH": search_path, "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryDirectory() as folder, log.open("w") as file:
        options = {
            "stdout": file,
            "stderr": file,
            "cwd": folder,
            "env": environment,
            "start_new_session": True,
        }
        process = subprocess.Popen([sys.executable, *step.arguments], **options)
        try:
            verdict = f"FAILED with status {code}" if (code := process.wait(step.seconds)) else "ok"
        except subprocess.TimeoutExpired:
            verdict = "TIMED OUT"
        with suppress(ProcessLookupError):  # its workers too
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        records = [
            r for path in Path(folder).glob("runs/stages/*/provenance.jsonl") for r in files.read_lines(path)
        ]
        for path in Path(folder).glob("runs/stages/*/log.txt"):
            if "Traceback" in (text := path.read_text()):
                (out / f"{step.name}-traceback.log").write_text(text)
    facts = sorted({record[key] for record in records for key in ("path", "renderer") if key in record})
    lines = log.read_text(errors="replace").strip().splitlines()
    if step.quiet:
        lines = [line for line in lines[:-1] if line.startswith(("warning:", "FAILED"))] + lines[-1:]
    heading = "; ".join([f"{step.name}: {verdict} after {time.monotonic() - began:.0f} s", *facts])
    return verdict == "ok", "\n    ".join([heading, *lines[-SUMMARY_LINES:]])


def check(rounds: list[list[Step]], out: Path) -> bool:
    out.mkdir(parents=True, exist_ok=True)
    passed = []
    with (out / "summary.txt").open("w") as summary:
        for steps in rounds:
            with ThreadPoolExecutor(len(steps)) as pool:
                for future in as_completed([pool.submit(carry_out, step, out) for step in steps]):
                    ok, text = future.result()
                    passed.append(ok)
                    for file in (summary, sys.stdout):
                        print(text, file=file, flush=True)
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("rounds", nargs="*", help=f"some of {', '.join(ROUNDS)}; by default all")
    parser.add_argument(
        "--out", type=Path, default=Path("gpu-check"), help="the folder for the summary and logs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rounds) - set(ROUNDS):
        parser.error(f"no such round: {', '.join(sorted(unknown))}")
    sys.exit(not check([ROUNDS[name] for name in arguments.rounds or ROUNDS], arguments.out))
