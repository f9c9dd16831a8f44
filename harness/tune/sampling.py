"""Optuna's part: proposing settings, and a journal for optuna-dashboard."""

import math
import random
import statistics
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from harness.stages.runs import digest
from harness.store import files
from harness.tune.file import Params, Range, Study
from harness.tune.trial import Trial

optuna.logging.set_verbosity(optuna.logging.WARNING)
TRIALS_BEFORE_PRUNING = 3
_ATTEMPTS = 3  # of the sampler to find a new point, before one is drawn evenly
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def _distribution(axis: list[Any] | Range) -> BaseDistribution:
    if not isinstance(axis, Range):
        return CategoricalDistribution(axis)
    if isinstance(axis.low, int):
        return IntDistribution(axis.low, axis.high, axis.log, axis.step or 1)
    return FloatDistribution(axis.low, axis.high, axis.log, axis.step)


def _distributions(study: Study) -> dict[str, BaseDistribution]:
    return {key: _distribution(axis) for key, axis in study.space.items()}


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


def _ask(study: Study, trials: list[Trial], seed: int) -> Params:
    if study.options.sampler == "random":
        made = _in_memory(study, [], optuna.samplers.RandomSampler(seed))
    else:
        # With the constant liar, running trials count as bad, so that parallel ones spread out.
        startup = min(10, max(3, study.trials // 4))
        made = _in_memory(
            study, trials, optuna.samplers.TPESampler(seed=seed, n_startup_trials=startup, constant_liar=True)
        )
    params = made.ask(_distributions(study)).params
    return {
        key: Range.snap(params[key]) if isinstance(axis, Range) and axis.step else params[key]
        for key, axis in study.space.items()
    }


def suggest(study: Study, trials: list[Trial]) -> Params:
    """A point that no trial has. Each trial has its own seed, or all processes would propose the same."""
    if study.options.sampler == "grid":
        return study.grid_point(len(trials))
    seed, tried = (
        int(digest(f"{study.options.sampler_seed} {len(trials)}", 8), 16),
        [trial.params for trial in trials],
    )
    for attempt in range(_ATTEMPTS):
        if (params := _ask(study, trials, (seed + attempt) % 2**32)) not in tried:
            return params
    rng = random.Random(seed)
    while params in tried and study.points < math.inf:  # a study has no more trials than points
        params = study.grid_point(rng.randrange(int(study.points)))
    return params


def should_prune(trials: list[Trial], trial: Trial) -> bool:
    """Whether its latest value is below the complete trials' median there. Optuna's pruner takes its best."""
    rivals = [other.values[len(trial.values) - 1] for other in trials if other.state == "complete"]
    return len(rivals) >= TRIALS_BEFORE_PRUNING and trial.values[-1] < statistics.median(rivals)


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
