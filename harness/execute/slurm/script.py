"""The batch script of a launch's jobs. submitit writes it, and calls a pickled function in each job.

The script itself requeues its job, since Python may run in a container that has no Slurm commands.
"""

import re
import shlex
from collections.abc import Callable

from harness.execute.slurm.commands import OF_AN_ALLOCATION, OF_THE_CLIENT, SlurmError
from harness.execute.slurm.profile import Profile
from harness.store import files
from harness.store.folder import MAX_ATTEMPTS
from harness.store.launches import Launch

# How a job's Python asks the script to requeue it, or to end without another attempt.
EXIT_TO_GO_ON, EXIT_TO_GIVE_UP = 75, 78

# One task of every array has the array's own id, and requeueing that id would stop all its siblings.
_PROLOGUE = """\
launch={launch}
task=$SLURM_JOB_ID
[ -z "${{SLURM_ARRAY_TASK_ID:-}}" ] || task=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
submit_successor() (
    unset $(compgen -e | grep -E '{of_an_allocation}' | grep -vE '{of_the_client}')
    sbatch "$launch/job.sh"
)
go_on() {{
    for pause in 0 5 20; do
        sleep $pause
        said=$(scontrol requeue "$task" 2>&1) && return
        echo "$said"
        said=$(submit_successor 2>&1) && echo "$said" && return
    done
    echo "Slurm neither requeued its job nor took another: $said" | tee "$launch/gave-up"
}}
at_exit() {{
    status=$?
    set +e
    [ $status = 0 ] || [ $status = {give_up} ] || [ -e "$launch/ended.json" ] && return
    [ $status = {go_on} ] && {{ go_on; return; }}
    echo $status >>"$launch/crashes-$task"
    [ "$(wc -l <"$launch/crashes-$task")" -lt {attempts} ] && scontrol requeue "$task" && return
    touch "$launch/gave-up"
}}
trap at_exit EXIT
trap 'trap - EXIT; exit 143' TERM
cp "$launch/call.pickle" "$launch/slurm/${{task}}_submitted.pkl" || exit"""


def script_text(launch: Launch, profile: Profile) -> str:
    import submitit

    # Slurm and submitit both read % in a path as the start of a pattern.
    if re.search(r"[%\\\n]", str(launch.path)):
        raise SlurmError(
            f"Slurm cannot write logs under {launch.path}; choose a store without % or \\ in its path"
        )
    record = launch.record
    python = " ".join(filter(None, [profile.wrapper, shlex.quote(profile.python or record["python"])]))
    try:
        executor = submitit.SlurmExecutor(launch.path / "slurm", python=python)
    except RuntimeError:
        raise SlurmError("Slurm's commands are not on PATH; run this on a login node") from None
    prologue = _PROLOGUE.format(
        launch=shlex.quote(str(launch.path)),
        of_an_allocation=OF_AN_ALLOCATION,
        of_the_client=OF_THE_CLIENT,
        go_on=EXIT_TO_GO_ON,
        give_up=EXIT_TO_GIVE_UP,
        attempts=MAX_ATTEMPTS,
    )
    options = profile.sbatch_options()
    executor.update_parameters(
        job_name=launch.job_name,
        setup=[prologue, *profile.setup, f"cd {shlex.quote(record['code'])} || exit"],  # Python looks here
        srun_args=profile.srun_flags(),
        stderr_to_stdout=True,
        wckey=None,
        additional_parameters=options,
    )
    lines = executor._make_submission_file_text(executor._submitit_command_str, "").splitlines(keepends=True)
    return "".join(line for line in lines if not re.fullmatch(r"#SBATCH --[\w-]+=False\n", line))


def write_script(launch: Launch, profile: Profile, body: Callable[[str], None]) -> None:
    """Each job will call `body` with the path of the launch."""
    from submitit.core.utils import DelayedSubmission

    files.write_bytes(launch.path / "job.sh", script_text(launch, profile).encode())
    (launch.path / "slurm").mkdir(exist_ok=True)
    DelayedSubmission(body, str(launch.path)).dump(launch.path / "call.pickle")
