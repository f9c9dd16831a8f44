"""The rates that a store has measured on each kind of device, and the estimates of time that they give."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from harness.learn.registry import load_stage
from harness.plan import costs
from harness.plan.tasks import Task
from harness.stages.runs import Stage
from harness.stages.specs import H100, TWO_CORES, Machine
from harness.store import Store, files

LEAST_SECONDS = 10.0  # a shorter stage is a miniature, whose rate says little about real work
SAMPLES_KEPT = 8  # for each device and kind of work


def _kind_of_work(stage: Stage) -> str:
    if stage.is_evaluation:
        return f"eval of {stage.source.spec.kind}"
    return (
        f"{stage.spec.kind} {stage.agent_spec.method.name}" if not stage.training.distils else stage.spec.kind
    )


def _read(store: Store) -> dict[str, dict[str, list[dict[str, Any]]]]:
    return files.read_record(store.root / "rates.json") or {}


def record_rate(store: Store, device: str, stage: Stage, units: int, seconds: float, runs: float) -> None:
    """`units` steps, updates or evaluations took `seconds`, while `runs` stages shared the device.

    When two jobs record at once, one sample may be lost, which does no harm.
    """
    if seconds >= LEAST_SECONDS:
        rates = _read(store)
        samples = rates.setdefault(device, {}).setdefault(_kind_of_work(stage), [])
        samples.append({"stage": stage.name, "units": units, "device_seconds": seconds / runs})
        del samples[:-SAMPLES_KEPT]
        files.write_json(store.root / "rates.json", rates, durable=False)


@dataclass
class Estimator:
    """A reference machine's times, corrected by how much longer each kind of work took on one device."""

    reference: Machine
    factors: dict[str, float] = field(default_factory=dict)
    usual_factor: float = 1.0  # for the kinds of work that the device has not done yet

    def unit_seconds(self, stage: Stage) -> float:
        factor = self.factors.get(_kind_of_work(stage), self.usual_factor)
        return factor * costs.unit_seconds(stage, self.reference)

    def seconds(self, tasks: Iterable[Task]) -> float:
        return sum(task.amount * self.unit_seconds(task.stage) for task in tasks)


def reference_for(device: str) -> Machine:
    return TWO_CORES if "CPU core" in device else H100


def measured_estimators(store: Store) -> dict[str, Estimator]:
    """By the name of the device."""
    found = {}
    for device, kinds in _read(store).items():
        reference = reference_for(device)
        took: dict[str, float] = defaultdict(float)
        expected: dict[str, float] = defaultdict(float)
        for kind, samples in kinds.items():
            for sample in samples:
                if stage := load_stage(store, sample["stage"]):
                    took[kind] += sample["device_seconds"]
                    expected[kind] += sample["units"] * costs.unit_seconds(stage, reference)
        if took:
            factors = {kind: took[kind] / expected[kind] for kind in took}
            found[device] = Estimator(reference, factors, sum(took.values()) / sum(expected.values()))
    return found


def estimator_for(device: str, store: Store) -> Estimator:
    return measured_estimators(store).get(device) or Estimator(reference_for(device))
