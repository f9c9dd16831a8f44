"""Optuna's part: proposing settings, pruning, and a journal for optuna-dashboard."""

from itertools import islice
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from harness.plan.stages import digest
from harness.store import files
from harness.tune.file import Params, Range, Study
from harness.tune.trial import Trial

optuna.logging.set_verbosity(optuna.logging.WARNING)
TRIALS_BEFORE_PRUNING = 3
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def _distributions(study: Study) -> dict[str, BaseDistribution]:
    return {
        key: (IntDistribution if isinstance(axis.low, int) else FloatDistribution)(
            axis.low, axis.high, log=axis.log
        )
        if isinstance(axis, Range)
        else CategoricalDistribution(axis)
        for key, axis in study.space.items()
    }


def _frozen(study: Study, trial: Trial) -> FrozenTrial:
    return optuna.trial.create_trial(
        state=_STATES[trial.state],
        value=trial.values[-1] if trial.state in ("complete", "pruned") else None,
        params=trial.params,
        distributions=_distributions(study),
        intermediate_values=dict(enumerate(trial.values)),
        user_attrs={"trial": trial.number, "cause": trial.cause},
    )


def _in_memory(
    study: Study, trials: list[Trial], sampler: optuna.samplers.BaseSampler | None = None
) -> optuna.Study:
    made = optuna.create_study(direction="maximize", sampler=sampler)
    made.add_trials([_frozen(study, trial) for trial in trials])
    return made


def suggest(study: Study, trials: list[Trial]) -> Params:
    """Each trial has a seed of its own: with a shared one, every process would propose the same point."""
    if study.options.sampler == "grid":
        return next(islice(study.grid_points(), len(trials), None))
    seed = int(digest(f"{study.options.sampler_seed} {len(trials)}", 8), 16)
    if study.options.sampler == "random":
        return _in_memory(study, [], optuna.samplers.RandomSampler(seed)).ask(_distributions(study)).params
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(3, study.trials // 4)))
    return _in_memory(study, trials, sampler).ask(_distributions(study)).params


def should_prune(study: Study, trials: list[Trial], trial: Trial) -> bool:
    pruner = optuna.pruners.MedianPruner(n_startup_trials=TRIALS_BEFORE_PRUNING)
    return bool(pruner.prune(_in_memory(study, trials), _frozen(study, trial)))


def mirror(study: Study, trials: list[Trial], journal: Path) -> None:
    """Keep the journal equal to the ended trials. Call with the study's lock held."""
    ended = [trial for trial in trials if trial.state != "running"]
    stamp = journal.with_name("journal.json")

    def fingerprint() -> list[object]:
        return [len(ended), digest(journal.read_text("utf-8", "replace")) if journal.exists() else None]

    written, _ = found = files.read_json(stamp) or [0, ""]
    if found == (now := fingerprint()):
        return
    journal.with_name(f"{journal.name}.lock").unlink(missing_ok=True)  # left by a killed process
    if found[1] != now[1] or written > len(ended):  # not as we left it
        journal.unlink(missing_ok=True)
    storage = JournalStorage(JournalFileBackend(str(journal)))
    copy = optuna.create_study(
        study_name=study.sweep.name, storage=storage, direction="maximize", load_if_exists=True
    )
    present = {trial.user_attrs.get("trial") for trial in copy.trials}
    copy.add_trials([_frozen(study, trial) for trial in ended if trial.number not in present])
    files.write_json(stamp, fingerprint())
