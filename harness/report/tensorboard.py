"""Exports a run for TensorBoard. The store's JSON lines remain the record."""

from pathlib import Path

from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from harness.report.rows import curve_rows, training_records
from harness.stages.runs import Run
from harness.store import Store


def export(run: Run, store: Store, folder: Path) -> bool:
    """Returns whether the run has logged anything."""
    logs = [("training", record) for record in training_records(run, store)]
    if run.segments[-1].spec.distils:
        logs += [("distillation", record) for record in store.stage(run.stages[-1].name).metrics()]
    for row in curve_rows(run, store):
        group = "evaluation_by_epoch" if row["epoch"] else "evaluation"
        logs.append((group, {"step": row["epoch"] or row["step"], row["split"]: row["score"]}))
    if not logs:
        return False
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "events.out.tfevents.harness").open("wb") as file:
        writer = RecordWriter(file)
        writer.write(event_pb2.Event(file_version="brain.Event:2").SerializeToString())
        for group, record in logs:
            numbers = {
                key: value
                for key, value in record.items()
                if key not in ("step", "time") and not isinstance(value, str)
            }
            values = [
                summary_pb2.Summary.Value(tag=f"{group}/{key}", simple_value=v) for key, v in numbers.items()
            ]
            writer.write(
                event_pb2.Event(
                    wall_time=record.get("time"),
                    step=record["step"],
                    summary=summary_pb2.Summary(value=values),
                ).SerializeToString()
            )
    return True
