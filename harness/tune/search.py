"""Moves a study forward. It is a wanted state like a sweep, so whichever process looks next does the step.

A trial is a record in `trials.json` and some runs in the store. No process owns it, so a killed worker leaves
nothing stale, and Optuna's journal is a copy that is mended from the records.
"""

from dataclasses import asdict, replace
from pathlib import Path

from harness.errors import InputError, StageError
from harness.plan.tasks import Survey, Task
from harness.settings.values import Share
from harness.stages.runs import Run
from harness.store import Store, files, locks
from harness.tune import sampling
from harness.tune.file import Study
from harness.tune.objective import Objective
from harness.tune.trial import Trial

PARALLEL = 4  # for searches that learn from earlier trials


def _cut_short(run: Run, share: Share) -> Run:
    """The same run, scored part of the way along its last stage."""
    segment = run.segments[-1]
    position = segment.round_up(segment.begin + int((segment.end - segment.begin) * share.percent / 100))
    finals = tuple(replace(final, positions=(position,)) for final in run.finals)
    return replace(
        run,
        name=f"{run.name}-at{position}",
        segments=(*run.segments[:-1], replace(segment, end=position)),
        finals=finals,
    )


def _failure(runs: list[Run], survey: Survey, store: Store) -> str | None:
    causes = (store.stage(task.stage.name).failure() for run in runs for task in survey.needs[run.name])
    return next(filter(None, causes), None)


class Search:
    def __init__(self, study: Study) -> None:
        self.study, self.baseline, self.identity = study, study.baseline(), study.identity
        self._runs: dict[str, list[Run]] = {}
        self.objective, self._is_revalued = Objective(study, self.baseline), False

    def folder(self, store: Store) -> Path:
        return store.root / "studies" / self.identity

    def trials(self, store: Store) -> list[Trial]:
        return [Trial(**record) for record in files.read_json(self.folder(store) / "trials.json") or ()]

    def is_finished(self, store: Store) -> bool:
        trials = self.trials(store)
        return len(trials) >= self.study.trials and all(trial.state != "running" for trial in trials)

    def runs(self, trial: Trial, rung: int | None = None) -> list[Run]:
        """What a trial needs for a rung, by default its next."""
        if (key := repr(trial.params)) not in self._runs:
            self._runs[key] = self.study.runs(trial.params)
        rungs = self.study.options.prune[len(trial.values) if rung is None else rung :]
        return [
            _cut_short(run, rungs[0]) if rungs and isinstance(rungs[0], Share) else run
            for run in self._runs[key]
        ]

    def tasks(self, store: Store) -> list[Task]:
        folder = self.folder(store)
        folder.mkdir(parents=True, exist_ok=True)
        with locks.lock(folder / "lock", wait=True):
            trials = self.trials(store)
            self._revalue(trials, store)
            while True:  # a trial whose runs exist already ends at once, and makes room for another
                before = [asdict(trial) for trial in trials]
                self._add_trials(trials, store)
                running = [trial for trial in trials if trial.state == "running"]
                wanted = [run for trial in running for run in self.runs(trial)]
                survey = Survey(self.baseline + wanted if wanted else [], store)
                for trial in running:
                    self._judge(trial, trials, survey, store)
                if before == (after := [asdict(trial) for trial in trials]):
                    break
                files.write_json(folder / "trials.json", after)
            sampling.mirror(self.study, trials, folder / "journal.log")
        return survey.tasks

    def _revalue(self, trials: list[Trial], store: Store) -> None:
        """Stored values may follow an earlier release's rules, so each process works them out once more."""
        if self._is_revalued or Survey(self.baseline, store).tasks:
            return
        stored = [asdict(trial) for trial in trials]
        for trial in trials:
            for rung in range(len(trial.values)):
                if not Survey(runs := self.runs(trial, rung), store).tasks:
                    trial.values[rung] = self.objective.value(runs, store)
        if stored != (revalued := [asdict(trial) for trial in trials]):
            (self.folder(store) / "journal.log").unlink(missing_ok=True)  # `mirror` writes it anew
            files.write_json(self.folder(store) / "trials.json", revalued)
        self._is_revalued = True

    def _record_runs(self, trial: Trial, store: Store) -> None:
        files.append_lines(self.folder(store) / "runs.jsonl", (run.record() for run in self.runs(trial)))

    def _add_trials(self, trials: list[Trial], store: Store) -> None:
        study, options = self.study, self.study.options
        learns = options.sampler == "tpe" or options.prune
        parallel = options.parallel or (PARALLEL if learns else study.trials)
        while len(trials) < study.trials and sum(trial.state == "running" for trial in trials) < parallel:
            trials.append(trial := Trial(len(trials), sampling.suggest(study, trials)))
            try:
                self._record_runs(trial, store)
            except InputError as error:  # settings that are fine alone and impossible together
                trial.state, trial.cause = "failed", str(error)

    def _judge(self, trial: Trial, trials: list[Trial], survey: Survey, store: Store) -> None:
        """End a trial, or move it to its next rung, if its runs allow."""
        runs = self.runs(trial)
        if cause := _failure(self.baseline, survey, store):
            raise StageError(f"the study's baseline failed: {cause}")
        if cause := _failure(runs, survey, store):
            trial.state, trial.cause = "failed", cause
        if any(survey.needs[run.name] for run in self.baseline + runs):
            return
        trial.values.append(self.objective.value(runs, store))
        if len(trial.values) > len(self.study.options.prune):
            trial.state = "complete"
        elif sampling.should_prune(trials, trial):
            trial.state = "pruned"
        else:
            self._record_runs(trial, store)
