"""Every setting, with its type and default. Methods and benchmarks move some defaults: see `catalog`."""

from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from harness import games
from harness.errors import choose
from harness.sweep.values import (
    Chance,
    Count,
    Moment,
    Names,
    Rate,
    Share,
    Weight,
    Whole,
    one_of,
    some_of,
    spell,
)

Mode = Annotated[str, BeforeValidator(games.parse_mode)]
Splits = Annotated[tuple[str, ...], some_of(*games.SPLITS, "distance")]


def percent(number: int) -> Share:
    return Share(Fraction(number))


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Top(Section):
    game: Annotated[str, BeforeValidator(lambda name: choose(name, games.BENCHMARK, "game"))] = ""
    method: str = "ppo"
    augmentation: Names = ()
    mode: Mode = "easybg"
    seed: Whole = 0
    steps: Count = 25_000_000


class Levels(Section):
    first: Annotated[Whole, Field(le=games.LEVEL_BLOCK)] = 0
    count: Annotated[Count, Field(le=100_000)] = 200


class Start(Section):
    steps: Moment = 0
    method: str = "ppo"
    augmentation: Names | None = None


class Eval(Section):
    episodes: Count | None = None
    splits: Splits = ("all",)
    mode: Mode | None = None
    curves: Splits = ()
    curve_every: Moment = percent(4)
    curve_episodes: Count | None = None
    distance_augmentation: Names = ("crop",)


class Ppo(Section):
    num_envs: Annotated[Count, Field(le=16_384)] = 64
    rollout: Count = 256
    epochs: Count = 3
    minibatches: Count = 8
    lr: Rate = 5e-4
    gamma: Chance = 0.999
    gae_lambda: Chance = 0.95
    clip: Rate = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 0.01
    max_grad_norm: Rate = 0.5
    reward_gamma: Chance = 0.99


class Da(Section):
    lr: Rate = 1e-4
    interval: Count = 5
    epochs: Count = 3
    window: tuple[Moment, Moment] = (0, percent(100))


class Exda(Section):
    teacher: str = "ppo"
    teacher_steps: Moment = percent(80)
    teacher_augmentation: Names | None = None
    frames: Count = 491_520
    epochs: Annotated[Count, Field(le=10_000)] = 30
    minibatches: Count | None = None
    lr: Rate = 1e-3
    lr_schedule: Annotated[str, one_of("block_linear", "constant")] = "block_linear"
    value_term: bool = False
    clean_term: bool = True
    reinit: bool = False


class Drac(Section):
    weight: Weight = 0.1
    kl: Annotated[str, one_of("aug_clean", "clean_aug")] = "aug_clean"
    stop_grad: bool = False


class Rad(Section):
    when: Annotated[str, one_of("after_rollout", "while_acting")] = "after_rollout"
    prob: Chance | None = None


class RandFm(Section):
    beta: Weight = 0.002
    eval: Annotated[str, one_of("mc", "clean", "frozen")] = "mc"


class RandNet(Section):
    kernel: Annotated[str, one_of("redraw", "frozen")] = "redraw"


class Ucb(Section):
    arms: Names | None = None
    identity_arm: bool = True
    window: Annotated[Count, Field(ge=2)] = 3
    gain: Annotated[str, one_of("last", "mean")] = "last"
    adapt_rounds: Count | None = None


class UcbDrac(Section):
    identity_arm: bool = True
    window: Count = 10
    c: Weight = 2.0


class Sac(Section):
    action_repeat: Annotated[Count, Field(le=1000)] | None = None
    encoder: Annotated[str, one_of("sac_ae", "dqn", "impala", "dreamer", "d4pg")] = "sac_ae"
    hidden: Count = 1024
    batch: Count = 512
    lr: Rate = 1e-3
    alpha_lr: Rate = 1e-3
    alpha_beta1: Annotated[Chance, Field(lt=1)] = 0.9
    gamma: Chance = 0.99
    tau: Chance = 0.01
    encoder_tau: Chance = 0.01
    target_period: Count = 2
    actor_period: Count = 2
    log_std_min: Annotated[float, Field(lt=2, allow_inf_nan=False)] = -10.0
    encoder_tanh: bool = True
    conv_init: Annotated[str, one_of("orthogonal", "centre_tap")] = "orthogonal"
    warmup_agent_steps: Count = 1000
    replay: Count = 100_000


class Drq(Section):
    k: Count = 2
    m: Count = 2


class Dqn(Section):
    batch: Count = 32
    lr: Rate = 1e-4
    gamma: Chance = 0.99
    n_step: Count = 10
    max_grad_norm: Rate = 10.0
    warmup_agent_steps: Count = 1600
    decay_agent_steps: Count = 5000
    epsilon: Chance = 0.1
    eval_epsilon: Chance = 0.05
    replay: Count = 100_000


class Crop(Section):
    pad: Annotated[Count, Field(le=64)] = 12
    pad_mode: Annotated[str, one_of("replicate", "zero")] = "replicate"


class Shift(Section):
    pad: Annotated[Count, Field(le=64)] = 4


class RandomConv(Section):
    range: Annotated[str, one_of("wrap", "float", "clip")] = "wrap"


class Flip(Section):
    prob: Chance = 0.5


class Intensity(Section):
    sigma: Weight = 0.05


SECTIONS: dict[str, type[Section]] = {
    "": Top,
    "levels": Levels,
    "start": Start,
    "eval": Eval,
    "ppo": Ppo,
    "da": Da,
    "exda": Exda,
    "drac": Drac,
    "rad": Rad,
    "randfm": RandFm,
    "randnet": RandNet,
    "ucb": Ucb,
    "ucb_drac": UcbDrac,
    "sac": Sac,
    "drq": Drq,
    "dqn": Dqn,
    "crop": Crop,
    "shift": Shift,
    "random_conv": RandomConv,
    "flip": Flip,
    "intensity": Intensity,
}
METHOD_KEYS = ("method", "start.method", "exda.teacher")
AUGMENTATION_KEYS = (
    *("augmentation", "start.augmentation", "exda.teacher_augmentation"),
    *("ucb.arms", "eval.distance_augmentation"),
)
# A flat list is one value of these, and an axis of any other setting.
LIST_KEYS = ("eval.splits", "eval.curves", "da.window", "ucb.arms")
MOMENT_KEYS = ("start.steps", "exda.teacher_steps", "da.window", "eval.curve_every")


def _as_share(value: Any, steps: int) -> Any:
    """Whole percentages of the budget are written as such, so that a miniature is labelled like its model."""
    if isinstance(value, tuple):
        return tuple(_as_share(item, steps) for item in value)
    if isinstance(value, int) and 100 * value % steps == 0:
        value = Share(Fraction(100 * value, steps))
    return 0 if value == Share(Fraction(0)) else value


def spell_setting(key: str, value: Any, steps: int) -> str:
    return spell(_as_share(value, steps) if key in MOMENT_KEYS else value)
