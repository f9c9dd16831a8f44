"""Sends runs to Weights & Biases, or with WANDB_MODE=offline to files for `wandb sync`."""

import re
from pathlib import Path
from typing import Any

import wandb

from harness.errors import InputError
from harness.share.mirror import Point, config
from harness.stages.runs import Run, digest


class WeightsAndBiases:
    def __init__(self, folder: Path, project: str, entity: str | None, group: str) -> None:
        self._folder, self._place = folder, {"project": project, "entity": entity, "group": group}
        self._cursors = folder / "harness" / re.sub(r"[^\w-]", "_", f"{entity or ''}-{project}")
        self._open: dict[str, Any] = {}

    def cursor_path(self, run: Run) -> Path:
        return self._cursors / f"{run.name}.json"

    def _start(self, run: Run) -> Any:
        # This machine only relays the run, so its load, its code and its packages say nothing.
        settings = wandb.Settings(
            root_dir=str(self._folder.absolute()),
            silent=True,
            console="off",
            disable_git=True,
            x_disable_stats=True,
            x_disable_meta=True,
            x_save_requirements=False,
        )
        options: Any = {"id": digest(run.name), "name": run.name, "config": config(run), **self._place}
        try:
            opened = wandb.init(resume="allow", reinit="create_new", settings=settings, **options)
        except wandb.Error as error:
            raise InputError(f"Weights & Biases refused: {error}") from None
        for group in ("training", "distillation", "evaluation", "evaluation_by_epoch", "final"):
            opened.define_metric(f"{group}/*", step_metric=f"{group}/step")
        return opened

    def write(self, run: Run, points: list[Point], written: int) -> int:
        if run.name not in self._open:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._open[run.name] = self._start(run)
        # W&B's own step counts the points. It drops one whose number it has passed.
        for number, point in enumerate(points, written):
            values = {f"{point.group}/{name}": value for name, value in point.values.items()}
            self._open[run.name].log(values | {f"{point.group}/step": point.step}, step=number, commit=True)
        return written + len(points)

    def finish(self, run: Run) -> None:
        if opened := self._open.pop(run.name, None):
            opened.finish()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].finish()
