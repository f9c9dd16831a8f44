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
from harness.execute.local import Order, retry_failed
from harness.execute.slurm import commands, jobs, submitting
from harness.execute.slurm.commands import SlurmError
from harness.execute.slurm.profile import Profile
from harness.execute.slurm.script import script_text, write_script
from harness.execute.supervisor import Work
from harness.store import Store, files
from harness.store.launches import Launch


def freeze_code(store: Store) -> Path:
    folder = store.root / "code" / shipped.code_digest()
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            package = Path(scratch, "copy", "harness")
            # The caches come along, or every new store would compile the CPU's kernels again.
            shutil.copytree(
                shipped.PACKAGE, package, ignore=shutil.ignore_patterns("*.tmp*", "*.pyc*", "shipped")
            )
            (package / "COMMIT").write_text(shipped.commit() or "")
            package.parent.rename(folder)
    return folder


def slurm_record(profile: Profile, code: Path) -> dict[str, Any]:
    conf = os.environ.get("SLURM_CONF")
    record = {"profile": profile.model_dump(), "slurm_conf": conf and str(Path(conf).absolute())}
    return record | {"python": sys.executable, "code": str(code), "clusters": profile.clusters}


def job_count(work: Work, store: Store, profile: Profile, live_jobs: int) -> int:
    worth = math.ceil(submitting.jobs_worth(work.tasks(store), store, profile))
    return max(1, min(worth, profile.max_jobs - live_jobs))


def script(profile: Profile) -> str:
    """The script that each job would run."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(scratch)
        store.create()
        launch = Launch.create(store, slurm_record(profile, store.root / "code"))
        return script_text(launch, profile).replace(str(store.root), "STORE")


def outdated(live: list[Launch], arguments: list[str], profile: Profile) -> list[Launch]:
    """The launches that were started with the same arguments and another profile."""
    return [
        launch
        for launch in live
        if "profile" in launch.record
        and launch.arguments == arguments
        and not launch.is_replaced
        and Profile.model_validate(launch.record["profile"]) != profile
    ]


def _withdraw(launches: list[Launch]) -> None:
    for launch in launches:
        commands.cancel(launch, "--state=PENDING")
        launch.replace()


def launch_on_slurm(
    order: Order, store: Store, profile: Profile, live_jobs: int, replacing: list[Launch]
) -> tuple[Launch, list[str]]:
    """Call with the store's submission lock held. Old jobs keep their place until Slurm takes the new."""
    launch = order.place(store, **slurm_record(profile, freeze_code(store)))
    with launch.hold():
        retry_failed(order, store)
        files.write_bytes(launch.path / "work.pickle", pickle.dumps(order.work))
        (launch.path / "topped-up").touch()
        write_script(launch, profile, jobs.work)
        count = job_count(order.work, store, profile, live_jobs)
        try:
            ids = submitting.submit(launch, profile, count)
        except SlurmError as error:
            if not (replacing and submitting.TOO_MANY.search(str(error))):
                raise
            _withdraw(replacing)
            return launch, submitting.submit(launch, profile, count)
        _withdraw(replacing)
        return launch, ids
