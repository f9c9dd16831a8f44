"""Submits a launch's jobs, past a site's limits and a controller that answers late."""

import re
import time
from itertools import islice

from harness.execute.slurm import commands
from harness.execute.slurm.commands import SlurmError
from harness.execute.slurm.profile import Profile
from harness.execute.supervisor import Readiness
from harness.plan.tasks import Task
from harness.store import Store
from harness.store.launches import Launch

EVALUATIONS_PER_SLOT = 20
TOO_MANY = re.compile(r"job array|submit.*limit|limit.*submit|MaxSubmit|temporarily", re.IGNORECASE)
_REPLY_LOST = re.compile(r"timed out|zero bytes|connection|receive|no reply", re.IGNORECASE)


def jobs_worth(tasks: list[Task], store: Store, profile: Profile) -> float:
    """How many jobs the tasks that could start now would keep busy."""
    readiness = Readiness(store)
    free = (task for task in tasks if readiness.can_start(task) and not readiness.is_claimed(task))
    enough = islice(free, profile.max_jobs * profile.slots * EVALUATIONS_PER_SLOT)
    return sum(1 / EVALUATIONS_PER_SLOT if task.stage.is_evaluation else 1 for task in enough) / profile.slots


def sbatch(launch: Launch, profile: Profile, *flags: str) -> str:
    env = commands.outside_the_allocation()
    env = {name: value for name, value in env.items() if not profile.overrules(name)}
    return commands.call("sbatch", "--parsable", *flags, str(launch.path / "job.sh"), env=env)


def _submit_array(launch: Launch, profile: Profile, size: int) -> list[str]:
    reply = sbatch(launch, profile, *([f"--array=0-{size - 1}"] if size > 1 else []))
    if not (number := re.search(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?$", reply, re.M)):
        raise SlurmError("sbatch gave no reply that names a job")
    return [f"{number[1]}_{task}" for task in range(size)] if size > 1 else [number[1]]


def submit(launch: Launch, profile: Profile, count: int, known: frozenset[str] = frozenset()) -> list[str]:
    """Submit up to `count` jobs, in smaller arrays if the site refuses large ones.

    `known` are the ids of the jobs that the launch has already.
    """
    ids: list[str] = []
    size = count
    while size := min(size, count - len(ids)):
        try:
            ids += _submit_array(launch, profile, size)
        except SlurmError as error:
            if _REPLY_LOST.search(str(error)):  # Slurm may have taken the jobs all the same
                time.sleep(2)
                queued = [job.id for job in commands.queue([launch]).get(launch, ())]
                if accepted := [name for name in queued if name not in known and name not in ids]:
                    ids += accepted
                    continue
            size = size // 2 if TOO_MANY.search(str(error)) else 0
            if not (size or ids):
                raise
    return ids
