"""Lays out the stages of SAC on DeepMind Control and of DQN on Atari."""

from harness import games
from harness.plan import procgen
from harness.plan.reader import Reader, component
from harness.plan.stages import Leg, Recipe, Spec

_PIXEL_SETTINGS = ("encoder", "encoder_tau", "encoder_tanh", "conv_init")


def _refuse_start(s: Reader) -> None:
    if s.peek("start.steps"):
        raise s.error(
            "start.steps", f"start.steps is for Procgen methods, and {s.game} is not a Procgen game"
        )


def sac_legs(s: Reader, method: str = "", key: str = "augmentation", until: int = 0) -> list[Leg]:
    _refuse_start(s)
    method, pixels = method or s.method, (method or s.method) != "sac_state"
    sac = s.section("sac", method, without=() if pixels else _PIXEL_SETTINGS)
    repeat = sac["action_repeat"] = sac["action_repeat"] or games.ACTION_REPEATS[s.game]
    augments = s.entry(method).augments
    spec: Spec = {"game": s.game, "sac": sac, "render": 84 if pixels else 0}
    spec |= s.section("drq", method) if augments else {"k": 1, "m": 1}
    spec["augmentations"] = []
    if augments and method == "rad" and s.names(key) == ("crop",):
        spec |= {"render": 100, "augmentations": [component("window", {"size": 84})]}
    elif augments:
        spec["augmentations"] = s.augmentations(key)
    return [Leg(Recipe("sac", spec), 0, -(-(until or s.steps) // repeat) * repeat, repeat)]


def exda_legs(s: Reader) -> list[Leg]:
    teacher = s.get("exda.teacher")
    if s.entry(teacher, "exda.teacher").loop != "sac" or teacher == "sac_state":
        raise s.error("exda.teacher", f"the teacher must learn from pixels with SAC, and {teacher} does not")
    [leg] = sac_legs(s, teacher, "exda.teacher_augmentation", procgen.teacher_steps(s))
    sac = leg.recipe.spec["sac"]
    frames = min(leg.end // leg.stride, sac["replay"])
    return [leg, procgen.distillation_leg(s, "sac_exda", {}, frames, sac["batch"])]


def dqn_legs(s: Reader) -> list[Leg]:
    _refuse_start(s)
    dqn = s.section("dqn", without=("eval_epsilon",))
    if min(dqn["warmup_agent_steps"], dqn["replay"]) < dqn["n_step"]:
        raise s.error("dqn.n_step", "dqn.warmup_agent_steps and dqn.replay must be at least dqn.n_step")
    augmentations = s.augmentations("augmentation") if s.entry(s.method).augments else []
    return [Leg(Recipe("dqn", {"game": s.game, "dqn": dqn, "augmentations": augmentations}), 0, s.steps, 1)]


def splits(s: Reader, legs: list[Leg]) -> tuple[str, ...]:
    return ("train",)


def evaluation(s: Reader, legs: list[Leg], leg: Leg, split: str, episodes: int | None) -> Recipe:
    if split != "train":
        raise s.error("eval.splits", f"{s.game} has only the split train, not {split}")
    if s.benchmark == "atari":
        return Recipe("eval", {"episodes": episodes or 100, "epsilon": s.get("dqn.eval_epsilon")})
    return Recipe("eval", {"episodes": episodes or 10})
