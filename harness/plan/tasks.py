"""Works backwards from the scores that runs want to the work that a store still lacks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.errors import InputError
from harness.stages.runs import Run, Stage
from harness.store import Contents, Store

SPARE_WEIGHTS_EVERY = 1_000_000  # Procgen steps; a later sweep can then draw curves without training


@dataclass(eq=False)
class Task:
    """What one stage has yet to produce."""

    stage: Stage
    positions: set[int] = field(default_factory=set)  # where scores or weights are wanted
    states: set[int] = field(default_factory=set)  # where the whole state is, for a fork
    inputs: set[int] = field(default_factory=set)  # the positions of the parent that it reads
    spare_states: set[int] = field(default_factory=set)  # saved only if training passes them anyway
    amount: int = 0  # steps, updates or evaluations left

    @property
    def end(self) -> int:
        return max(self.positions)

    @property
    def reads_whole_state(self) -> bool:
        return not self.stage.is_evaluation and self.stage.training.reads_parents_state

    def has_inputs(self, parents: Contents) -> bool:
        return all(parents.has(position, self.reads_whole_state) for position in self.inputs)

    def unsaved(self, saved: Contents) -> list[int]:
        """The positions that a training stage has yet to save."""
        return sorted(target for target in self.positions if not saved.has(target, target in self.states))

    @property
    def env_steps(self) -> int:
        """Steps in an environment, for training or to gather frames for distillation."""
        return 0 if self.stage.is_evaluation else self.stage.training.env_steps(self.amount)


class Survey:
    """One look at a store: the tasks that some runs need, parents first, and which run needs which."""

    def __init__(self, runs: Iterable[Run], store: Store) -> None:
        self._store, self.existing = store, store.stage_names()
        self._contents: dict[Stage, Contents] = {}
        self._tasks: dict[str, Task] = {}
        self.needs: dict[str, list[Task]] = {run.name: self._visit(run) for run in runs}
        self.tasks = list(self._tasks.values())
        for task in self.tasks:
            task.amount = len(task.positions) if task.stage.is_evaluation else self._distance(task)

    def _saved(self, stage: Stage) -> Contents:
        if (saved := self._contents.get(stage)) is None:
            exists = stage.name in self.existing
            saved = self._contents[stage] = self._store.stage(stage.name).contents() if exists else Contents()
        return saved

    def _task(self, stage: Stage, needed: list[Task]) -> Task:
        if (task := self._tasks.get(stage.name)) is None:
            task = self._tasks[stage.name] = Task(stage)
        if task not in needed:
            needed.append(task)
        return task

    def _visit(self, run: Run) -> list[Task]:
        needed: list[Task] = []
        for wanted in run.measurements:
            stage, positions = wanted.stage, set(wanted.positions)
            if stage.name in self.existing:
                positions -= self._store.stage(stage.name).scores().keys()
            if positions:
                self._want(stage.source, positions, False, needed)
                task = self._task(stage, needed)
                task.positions |= positions
                task.inputs |= positions
        if last := self._tasks.get(run.stages[-1].name):
            last.spare_states.update(run.spare_states)
        return needed

    def _want(self, stage: Stage, positions: set[int], whole: bool, needed: list[Task]) -> None:
        saved = self._saved(stage)
        if not (positions := positions - saved.state if whole else positions - saved.state - saved.weights):
            return
        # A distillation gathers its frames anew whenever it resumes, so it always needs its teacher.
        from_parent = stage.parent and (stage.training.distils or saved.resume_point(min(positions)) is None)
        if from_parent:
            self._want(stage.source, {stage.fork}, stage.training.reads_parents_state, needed)
        task = self._task(stage, needed)
        task.positions |= positions
        if whole:
            task.states |= positions
        if from_parent:
            task.inputs.add(stage.fork)

    def _distance(self, task: Task) -> int:
        saved, reached, total = self._saved(task.stage), task.stage.begin, 0
        if not (saved.state or saved.checkpoint):
            return task.end - reached
        for position in sorted(task.positions):
            total += position - max(reached, saved.resume_point(position) or 0)
            reached = position
        return total


def require_started(sweep_name: str, runs: list[Run], store: Store) -> None:
    started = store.stage_names()
    if not any(stage.name in started for run in runs for stage in (run.stages[0], run.finals[0].stage)):
        raise InputError(f"{store.root} holds no run of {sweep_name}; check --store and the overrides")
