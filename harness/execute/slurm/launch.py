"""Hands work to Slurm, with a frozen copy of the code."""

import math
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import shipped
from harness.errors import InputError
from harness.execute.local import Order, retry_failed
from harness.execute.slurm import jobs
from harness.execute.slurm.profile import Profile
from harness.execute.supervisor import Work
from harness.store import Store, files
from harness.store.launches import Launch


def _freeze_code(store: Store) -> Path:
    folder = store.root / "code" / shipped.code_digest()
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            package = Path(scratch, "copy", "harness")
            shutil.copytree(shipped.PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
            (package / "COMMIT").write_text(shipped.commit() or "")
            package.parent.rename(folder)
    return folder


def _record(profile: Profile, code: Path) -> dict[str, Any]:
    conf = os.environ.get("SLURM_CONF")
    record = {"profile": profile.model_dump(), "slurm_conf": conf and str(Path(conf).absolute())}
    return record | {"python": sys.executable, "code": str(code)}


def job_count(work: Work, store: Store, profile: Profile, live_jobs: int) -> int:
    worth = math.ceil(jobs.jobs_worth(work.tasks(store), store, profile))
    return max(1, min(worth, profile.max_jobs - live_jobs))


def script(profile: Profile) -> str:
    """The script that each job would run."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch)
        store.create()
        made = jobs.executor(Launch.create(store, _record(profile, store.root / "code")), profile)
        return made._make_submission_file_text(made._submitit_command_str, "").replace(
            str(store.root), "STORE"
        )


def launch_on_slurm(order: Order, store: Store, profile: Profile, live_jobs: int) -> tuple[Launch, list[str]]:
    """Call with the store's submission lock held."""
    if files.locks_are_local(store.root):
        raise InputError(
            f"{store.root} is mounted with locks that other nodes cannot see; choose another disk"
        )
    launch = order.place(store, **_record(profile, _freeze_code(store)))
    with launch.hold():
        try:
            retry_failed(order, store)
            files.write_bytes(launch.path / "work.pickle", pickle.dumps(order.work))
            (launch.path / "topped-up").touch()
            return launch, jobs.submit(launch, profile, job_count(order.work, store, profile, live_jobs))
        except InputError:
            launch.end("cancelled")
            raise
