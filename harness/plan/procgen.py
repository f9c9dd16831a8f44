"""Lays out the stages of the Procgen methods."""

from collections.abc import Iterator

from harness import games
from harness.errors import InputError
from harness.plan.reader import Reader, component
from harness.plan.stages import Leg, Recipe, Spec

EXDA_BATCH = 120  # the paper's 491,520 frames over its 4,096 minibatches
_HALF_REPLACED = {"grayscale", "color_jitter", "random_conv", "random_color"}


def _world(s: Reader, mode: str, split: str, blame: str = "mode") -> Spec:
    if split == "test_bg" and mode.endswith("-test"):
        split = "train"  # the Oracle trains on the test backgrounds
    spec = {"game": s.game, "mode": mode, "split": split}
    spec |= {"first_level": s.get("levels.first"), "levels": s.get("levels.count")}
    try:
        games.world(**spec)  # type: ignore[arg-type]
    except InputError as error:
        raise s.error(blame, error) from None
    return spec


def _training_mode(s: Reader, method: str) -> str:
    mode: str = s.get("mode")
    if method != "oracle" or mode.endswith("-test"):
        return mode
    if mode not in ("easy", "easybg"):
        raise s.error("mode", f"the Oracle is defined for easy and easybg, not for {mode}")
    return f"{mode}-test"


def _arms(s: Reader, method: str, key: str, identity: bool) -> list[Spec]:
    arms = s.augmentations(key if s.peek("ucb.arms") is None else "ucb.arms", method)
    if identity:
        arms.insert(1, component("identity", {}))  # second, as in both of the paper's lists
    return arms


def _hooks(s: Reader, method: str, key: str) -> Spec:
    """The method object of a PPO stage, and its augmentations."""
    entry = s.entry(method)
    name, settings = (
        entry.hooks,
        s.section(entry.section, without=("window",) if entry.section == "da" else ()),
    )
    if name == "ucb_inda":
        augmentations = _arms(s, method, key, s.get("ucb.identity_arm"))
        settings |= s.section("ucb", without=("arms", "identity_arm"))
    elif name == "ucb_drac":
        augmentations = _arms(s, method, key, s.get("ucb_drac.identity_arm"))
        settings |= s.section("ucb_drac", without=("identity_arm",))
    else:
        augmentations = s.augmentations(key, method) if entry.augments else []
    names = [augmentation["name"] for augmentation in augmentations]
    if name == "rand_fm":
        settings = {"beta": s.get("randfm.beta"), "redraw": s.get("randnet.kernel") == "redraw"}
    elif name == "rad" and names == ["random_conv"] and s.get("randnet.kernel") == "frozen":
        # The authors' RAD with random_conv is Rand-FM's input layer without the feature loss.
        name, settings, augmentations = "rand_fm", {"beta": 0.0, "redraw": False}, []
    elif name == "rad" and settings["prob"] is None:
        settings["prob"] = 0.5 if _HALF_REPLACED.issuperset(names) else 1.0
    return {"method": component(name, settings, entry.plugin), "augmentations": augmentations}


def _phases(s: Reader, method: str, key: str, since: int, until: int) -> Iterator[tuple[Spec, int]]:
    """The settings under which `method` trains, each with the step at which it ends."""
    ppo = s.section("ppo", method)
    size = ppo["num_envs"] * ppo["rollout"]
    if ppo["minibatches"] > size:
        raise s.error(
            "ppo.minibatches", f"a rollout of {size} steps cannot fill {ppo['minibatches']} minibatches"
        )
    base = {"world": _world(s, _training_mode(s, method), "train"), "ppo": ppo}
    plain = base | {"method": component("ppo", {}), "augmentations": []}
    first, last = since, until
    if s.entry(method).section == "da":
        first, last = s.get("da.window")
        if first > last or 0 < last < min(size, 100):
            raise s.error(
                "da.window", f"da.window is [first, last] in steps, as in [0, 5M], not [{first}, {last}]"
            )
        last = until if last == s.steps else last
        first, last = (min(max(edge, since), until) for edge in (first, last))
    if first > since:
        yield plain, first
    if last > first:
        yield base | _hooks(s, method, key), last
    if until > last:
        yield plain, until


def _trainer(s: Reader, key: str) -> str:
    method: str = s.get(key)
    if s.entry(method, key).loop != "ppo":
        raise s.error(key, f"{key} must be a method that trains with PPO, and {method} distils afterwards")
    return method


def ppo_legs(s: Reader, method: str = "", key: str = "augmentation", until: int = 0) -> list[Leg]:
    method, until = method or s.method, until or s.steps
    phases: list[tuple[Spec, int, str]] = []
    forks = s.peek("start.method") != method or s.peek("start.augmentation") is not None
    if since := (s.get("start.steps") if forks else 0):
        if since >= until:
            raise s.error(
                "start.steps", f"start.steps ({since:,}) must come before training ends ({until:,})"
            )
        first = _trainer(s, "start.method")
        phases += ((*phase, first) for phase in _phases(s, first, "start.augmentation", 0, since))
    phases += ((*phase, method) for phase in _phases(s, method, key, since, until))

    legs: list[Leg] = []
    for spec, end, trainer in phases:
        continued = legs.pop() if legs and legs[-1].recipe.spec == spec else None
        begin = continued.begin if continued else legs[-1].end if legs else 0
        leg = Leg(Recipe("ppo", spec), begin, end, spec["ppo"]["num_envs"] * spec["ppo"]["rollout"])
        legs.append(Leg(leg.recipe, begin, leg.round_up(end), leg.stride, trainer))
    return legs


def distillation_leg(s: Reader, kind: str, spec: Spec, frames: int, default_batch: int) -> Leg:
    """ExDA's pass over `frames` observations, on either benchmark."""
    spec = spec | {
        key: s.get(f"exda.{key}") for key in ("epochs", "lr", "lr_schedule", "clean_term", "reinit")
    }
    spec["augmentations"] = s.augmentations("augmentation", s.method)
    minibatches = s.get("exda.minibatches")
    if minibatches and minibatches > frames:
        raise s.error("exda.minibatches", f"{frames:,} frames cannot fill {minibatches:,} minibatches")
    spec |= {"frames": frames, "batch": frames // minibatches if minibatches else default_batch}
    items = frames * (len(spec["augmentations"]) + spec["clean_term"])
    updates_per_epoch = -(-items // spec["batch"])
    return Leg(Recipe(kind, spec), 0, spec["epochs"] * updates_per_epoch, updates_per_epoch)


def teacher_steps(s: Reader) -> int:
    if (steps := s.get("exda.teacher_steps")) == 0:
        raise s.error("exda.teacher_steps", "exda.teacher_steps must be above 0")
    return int(steps)


def exda_legs(s: Reader) -> list[Leg]:
    legs = ppo_legs(s, _trainer(s, "exda.teacher"), "exda.teacher_augmentation", teacher_steps(s))
    teacher = legs[-1].recipe.spec
    envs = teacher["ppo"]["num_envs"]
    spec = {"world": teacher["world"], "num_envs": envs, "value_term": s.get("exda.value_term")}
    frames = -(-s.get("exda.frames") // envs) * envs
    return [*legs, distillation_leg(s, "exda", spec, frames, EXDA_BATCH)]


def _mode_of_evaluation(s: Reader, legs: list[Leg]) -> str:
    return str(s.get("eval.mode") or legs[-1].recipe.spec["world"]["mode"])


def splits(s: Reader, legs: list[Leg]) -> tuple[str, ...]:
    return games.splits_of(s.game, _world(s, _mode_of_evaluation(s, legs), "train", "eval.mode")["mode"])


def evaluation(s: Reader, legs: list[Leg], leg: Leg, split: str, episodes: int | None) -> Recipe:
    world = _world(s, _mode_of_evaluation(s, legs), "train" if split == "distance" else split, "eval.splits")
    spec: Spec = {"world": world, "episodes": episodes or (2500 if split == "test_lv" else 1000)}
    if split == "distance":
        spec["distance"] = s.augmentations("eval.distance_augmentation", "the policy distance")
    method = leg.recipe.spec.get("method", {})
    if method.get("name") == "rand_fm":
        spec["policy"] = {"mode": "frozen" if leg.method == "rad" else s.get("randfm.eval")}
        if spec["policy"]["mode"] == "frozen" and method["settings"]["redraw"]:
            raise s.error("randfm.eval", "randfm.eval=frozen needs randnet.kernel=frozen")
    return Recipe("eval", spec)
