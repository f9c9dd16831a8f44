"""Works backwards from the scores that runs want to the work that a store still lacks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.plan.stages import DISTILLING, Run, Stage
from harness.store import Contents, Store

SPARE_WEIGHTS_EVERY = 1_000_000  # Procgen steps; a later sweep can then draw curves without training


@dataclass(eq=False)
class Task:
    """What one stage has yet to produce."""

    stage: Stage
    marks: set[int] = field(default_factory=set)  # where scores or weights are wanted
    states: set[int] = field(default_factory=set)  # where the whole state is, for a fork
    inputs: set[int] = field(default_factory=set)  # the marks of the parent that it reads
    spare_states: set[int] = field(default_factory=set)  # saved only if training passes them anyway
    amount: int = 0  # steps, updates or evaluations left

    @property
    def end(self) -> int:
        return max(self.marks)

    @property
    def reads_whole_state(self) -> bool:
        return self.stage.kind not in ("eval", "exda")

    def is_ready(self, store: Store) -> bool:
        if not self.inputs:
            return True
        saved = store.stage(self.stage.source.name).contents()
        return all(saved.has(mark, self.reads_whole_state) for mark in self.inputs)

    @property
    def env_steps(self) -> int:
        """Steps in an environment, for training or to gather frames for distillation."""
        kind = self.stage.kind
        return (
            self.stage.spec["frames"]
            if kind == "exda"
            else 0
            if kind in ("eval", "sac_exda")
            else self.amount
        )


class Survey:
    """One look at a store: the tasks that some runs need, parents first, and which run needs which."""

    def __init__(self, runs: Iterable[Run], store: Store) -> None:
        self._store, self.existing = store, store.stage_names()
        self._contents: dict[Stage, Contents] = {}
        self._tasks: dict[str, Task] = {}
        self.needs: dict[str, list[Task]] = {run.name: self._visit(run) for run in runs}
        self.tasks = list(self._tasks.values())
        for task in self.tasks:
            task.amount = len(task.marks) if task.stage.kind == "eval" else self._distance(task)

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
            stage, marks = wanted.stage, set(wanted.marks)
            if stage.name in self.existing:
                marks -= self._store.stage(stage.name).scores().keys()
            if marks:
                self._want(stage.source, marks, False, needed)
                task = self._task(stage, needed)
                task.marks |= marks
                task.inputs |= marks
        if last := self._tasks.get(run.stages[-1].name):
            last.spare_states.update(run.spare_states)
        return needed

    def _want(self, stage: Stage, marks: set[int], whole: bool, needed: list[Task]) -> None:
        saved = self._saved(stage)
        if not (marks := marks - saved.state if whole else marks - saved.state - saved.weights):
            return
        # A distillation gathers its frames anew whenever it resumes, so it always needs its teacher.
        from_parent = stage.parent and (stage.kind in DISTILLING or saved.resume_point(min(marks)) is None)
        if from_parent:
            self._want(stage.source, {stage.fork}, stage.kind != "exda", needed)
        task = self._task(stage, needed)
        task.marks |= marks
        if whole:
            task.states |= marks
        if from_parent:
            task.inputs.add(stage.fork)

    def _distance(self, task: Task) -> int:
        saved, position, total = self._saved(task.stage), task.stage.begin, 0
        if not (saved.state or saved.checkpoint):
            return task.end - position
        for mark in sorted(task.marks):
            total += mark - max(position, saved.resume_point(mark) or 0)
            position = mark
        return total
