"""Estimates of time, disk and memory, from the rates in `docs/speed.md`."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.plan.stages import Run, Stage
from harness.plan.tasks import SPARE_WEIGHTS_EVERY, Task


@dataclass(frozen=True)
class Machine:
    """Seconds for the units of work that stages are made of."""

    name: str
    impala: float  # to train on one frame once; a forward pass is a third of it
    procgen_step: float  # to act in Procgen, beside the network's forward pass
    sac_frame: float  # to pass one frame forward through SAC's encoder
    sac_heads: float  # to update the actor and the critic on one transition
    render: float  # to simulate and draw one agent step of DeepMind Control
    dqn_frame: float  # to update DQN on one transition
    atari_step: float


TWO_CORES = Machine(
    "2 CPU cores",
    impala=4.2e-4,
    procgen_step=3e-5,
    sac_frame=2.9e-4,
    sac_heads=2.6e-4,
    render=0.012,
    dqn_frame=1.9e-3,
    atari_step=2e-3,
)
# Not measured with this code. Procgen's figures are those of a prototype with the same design, which took
# 10.8 ms a minibatch and made 46,200 steps/s with three runs on the card. SAC's and DQN's are targets.
H100 = Machine(
    "one H100",
    impala=5.3e-6,
    procgen_step=4e-6,
    sac_frame=1.5e-6,
    sac_heads=3e-6,
    render=1e-3,
    dqn_frame=3e-5,
    atari_step=1e-3,
)

_TRAINING_PASSES = {"drac": 2, "exdrac": 2, "ucb_drac": 2, "drac_pagrad": 2.7, "rand_fm": 1.33}
_EPISODE_STEPS = {"procgen": 300, "atari": 1000}
_BYTES = {  # of the weights, and of the whole state
    "ppo": (2.5e6, 9e6),
    "exda": (2.5e6, 7.5e6),
    "sac": (13e6, 110e6),
    "sac_exda": (13e6, 38e6),
    "dqn": (32e6, 97e6),
}
_ACTIVATION_BYTES = 0.8e6  # of one frame in one training pass of IMPALA, in bf16
_FRAME_BYTES = {"procgen": 64 * 64 * 3, "atari": 84 * 84}


def unit_seconds(stage: Stage, machine: Machine = TWO_CORES) -> float:
    """The time of one step, one update of a distillation, or one evaluation."""
    spec, acting = stage.spec, machine.impala / 3 + machine.procgen_step
    match stage.kind:
        case "ppo":
            method = spec["method"]
            passes = spec["ppo"]["epochs"] * _TRAINING_PASSES.get(method["name"], 1)
            if method["name"] in ("inda", "ucb_inda"):
                views = 1 + (len(spec["augmentations"]) if method["name"] == "inda" else 1)
                passes += method["settings"]["epochs"] * views + 1 / 3
            return acting + passes * machine.impala
        case "exda":
            return spec["batch"] * machine.impala
        case "sac":
            sac, pixels = spec["sac"], spec["render"] > 0
            passes = pixels * (3 * spec["m"] + 2 * spec["k"] + 1 / sac["actor_period"])
            update = sac["batch"] * (
                passes * machine.sac_frame + machine.sac_heads * (sac["hidden"] / 1024) ** 2
            )
            return (update + pixels * machine.render) / sac["action_repeat"]
        case "sac_exda":
            return spec["batch"] * 3 * machine.sac_frame
        case "dqn":
            return spec["dqn"]["batch"] * machine.dqn_frame + machine.atari_step
    if "world" in spec:
        return spec["episodes"] * _EPISODE_STEPS["procgen"] * acting
    if stage.source.kind == "dqn":
        return spec["episodes"] * _EPISODE_STEPS["atari"] * machine.atari_step
    trained = (stage.source.parent or stage.source).spec
    return spec["episodes"] * 1000 / trained["sac"]["action_repeat"] * machine.render


def seconds(tasks: Iterable[Task]) -> float:
    return sum(task.amount * unit_seconds(task.stage) for task in tasks)


def whole_seconds(runs: Iterable[Run]) -> float:
    """The time that some runs would take in an empty store."""
    ends: dict[Stage, int] = {}
    marks: dict[Stage, set[int]] = {}
    for run in runs:
        for stage, leg in zip(run.stages, run.legs, strict=True):
            ends[stage] = max(ends.get(stage, 0), leg.end - leg.begin)
        for measurement in run.measurements:
            marks.setdefault(measurement.stage, set()).update(measurement.marks)
    amounts = ends | {stage: len(wanted) for stage, wanted in marks.items()}
    return sum(amount * unit_seconds(stage) for stage, amount in amounts.items())


def _replay_bytes(stage: Stage, end: int) -> int:
    if stage.kind == "dqn":
        return int(min(end, stage.spec["dqn"]["replay"]) * _FRAME_BYTES["atari"])
    sac = stage.spec["sac"]
    return int(min(end // sac["action_repeat"], sac["replay"]) * (3 * stage.spec["render"] ** 2 or 256))


def disk_bytes(task: Task) -> float:
    if (kind := task.stage.kind) == "eval":
        return 20e3
    weights, state = _BYTES[kind]
    if kind == "ppo":
        wanted = {mark // SPARE_WEIGHTS_EVERY for mark in task.marks}
        spare = max(0, task.amount // SPARE_WEIGHTS_EVERY - len(wanted))
    else:
        spare = 0
    replay = _replay_bytes(task.stage, task.end) / 3 if kind in ("sac", "dqn") else 0  # compressed
    return (
        weights * (len(task.marks) - 1 + spare)
        + state * len(task.states | task.spare_states | {task.end})
        + replay
    )


def memory_bytes(task: Task, on_gpu: bool) -> float:
    """What a task holds on its device."""
    stage, working = task.stage, 4e9 if on_gpu else 0.5e9
    if stage.kind == "ppo":
        ppo, method = stage.spec["ppo"], stage.spec["method"]
        frames = ppo["num_envs"] * ppo["rollout"]
        if on_gpu:  # a whole minibatch's activations, once cached from warming up and once in its graph
            passes = frames / ppo["minibatches"] * _TRAINING_PASSES.get(method["name"], 1)
            working = max(working, 2 * passes * _ACTIVATION_BYTES)
        return working + frames * method["settings"].get("interval", 1) * _FRAME_BYTES["procgen"]
    if stage.kind == "exda":
        return working + stage.spec["frames"] * _FRAME_BYTES["procgen"]
    if stage.kind == "sac_exda":
        return working + _replay_bytes(stage.source, stage.fork)
    return working + (0 if stage.kind == "eval" else _replay_bytes(stage, task.end))
