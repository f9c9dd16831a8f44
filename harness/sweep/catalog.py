"""The methods and augmentations that a sweep can name, and the settings that they take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from harness.errors import InputError, choose, fold
from harness.sweep import settings
from harness.sweep.plugins import Plugin
from harness.sweep.settings import Section, percent


@dataclass(frozen=True)
class MethodEntry:
    label: str
    loop: str  # the recipe that lays out its stages: ppo, exda, sac or dqn
    hooks: str = ""  # on the PPO loop, the class that carries it out
    section: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    augments: bool = True
    plugin: str = ""


@dataclass(frozen=True)
class AugmentationEntry:
    label: str
    section: str = ""
    needs_colour: bool = False
    plugin: str = ""


def _exda(label: str, **changes: Any) -> MethodEntry:
    return MethodEntry(label, "exda", defaults={f"exda.{key}": value for key, value in changes.items()})


def _sac(**changes: Any) -> dict[str, Any]:
    return {f"sac.{key}": value for key, value in changes.items()}


_HALF_THE_ENVS = {"ppo.num_envs": 32}
_ONE_VIEW = {"drq.k": 1, "drq.m": 1}
_RAD_SAC = _sac(
    batch=128, alpha_lr=1e-4, alpha_beta1=0.5, encoder_tau=0.05, encoder_tanh=False, conv_init="centre_tap"
)
_STATE_SAC = _sac(
    action_repeat=1, batch=1024, lr=1e-4, alpha_lr=1e-4, tau=0.005, actor_period=1, log_std_min=-5.0
) | _sac(warmup_agent_steps=5000, replay=1_000_000)

METHODS: dict[str, dict[str, MethodEntry]] = {
    "procgen": {
        "oracle": MethodEntry("Oracle", "ppo", "ppo", augments=False),
        "ppo": MethodEntry("PPO", "ppo", "ppo", augments=False),
        "rad": MethodEntry("RAD", "ppo", "rad", "rad"),
        "rand_fm": MethodEntry("Rand-FM", "ppo", "rand_fm", augments=False),
        "drac": MethodEntry("DrAC", "ppo", "drac", "drac"),
        "drac_pagrad": MethodEntry("DrAC+PAGrad", "ppo", "drac_pagrad", "drac"),
        "exdrac": MethodEntry("ExDrAC", "ppo", "exdrac", "drac", {"start.steps": percent(80)}),
        "ucb_drac": MethodEntry("UCB-DrAC", "ppo", "ucb_drac", "drac"),
        "inda": MethodEntry("InDA", "ppo", "inda", "da", _HALF_THE_ENVS),
        "ucb_inda": MethodEntry("UCB-InDA", "ppo", "ucb_inda", "da", _HALF_THE_ENVS),
        "exda": _exda("ExDA"),
        "exda_25m": _exda("ExDA (25M)", teacher_steps=percent(100)),
        "exda_reinit": _exda("ExDA, reinit", reinit=True),
        "exda_value": _exda("ExDA + value", value_term=True),
        "exda_inda": _exda("ExDA(InDA)", teacher="inda"),
        "exda_inda_reinit": _exda("ExDA(InDA), reinit", teacher="inda", reinit=True),
        "ucb_exda": _exda("UCB-ExDA", teacher="ucb_inda"),
    },
    "dmc": {
        "sac": MethodEntry("SAC", "sac", defaults=_ONE_VIEW, augments=False),
        "sac_state": MethodEntry("SAC (states)", "sac", defaults=_ONE_VIEW | _STATE_SAC, augments=False),
        "rad": MethodEntry("RAD", "sac", defaults={"augmentation": ("crop",), **_ONE_VIEW, **_RAD_SAC}),
        "drq": MethodEntry("DrQ", "sac", defaults={"augmentation": ("shift",)}),
        "exda": _exda(
            "ExDA",
            teacher="rad",
            teacher_augmentation=("none",),
            teacher_steps=percent(100),
            epochs=10,
            lr=1e-2,
            lr_schedule="constant",
        ),
    },
    "atari": {
        "dqn": MethodEntry("Efficient DQN", "dqn", augments=False),
        "drq": MethodEntry("DrQ", "dqn", defaults={"augmentation": ("shift", "intensity")}),
    },
}
BENCHMARK_DEFAULTS: dict[str, dict[str, Any]] = {
    "procgen": {},
    "dmc": {"method": "drq", "steps": 500_000, "random_conv.range": "float", "flip.prob": 0.1},
    "atari": {"method": "drq", "steps": 100_000, "flip.prob": 0.1},
}
AUGMENTATIONS = {
    "crop": AugmentationEntry("crop", "crop"),
    "random_conv": AugmentationEntry("random conv", "random_conv", needs_colour=True),
    "color_jitter": AugmentationEntry("color jitter", needs_colour=True),
    "random_color": AugmentationEntry("random color", "random_conv", needs_colour=True),
    "grayscale": AugmentationEntry("grayscale", needs_colour=True),
    "cutout_color": AugmentationEntry("cutout color", needs_colour=True),
    "cutout": AugmentationEntry("cutout"),
    "black": AugmentationEntry("black"),
    "flip": AugmentationEntry("flip", "flip"),
    "rotate": AugmentationEntry("rotate"),
    "shift": AugmentationEntry("shift", "shift"),
    "intensity": AugmentationEntry("intensity", "intensity"),
    "erase": AugmentationEntry("erase"),
    "flip_vertical": AugmentationEntry("vertical flip", "flip"),
    "tilt": AugmentationEntry("tilt"),
}
# What CleanRL, OpenAI's baselines, auto-drac and DrQ call our settings.
_OTHER_NAMES = {
    fold(theirs): ours
    for ours, names in {
        "game": "games env env_name env_id task",
        "method": "methods algo algorithm agent",
        "augmentation": "augmentations aug aug_type data_aug",
        "mode": "distribution_mode",
        "seed": "seeds",
        "steps": "total_timesteps timesteps num_env_steps num_train_steps",
        "levels.count": "levels num_levels n_levels",
        "levels.first": "start_level",
        "eval.episodes": "num_eval_episodes",
        "lr": "learning_rate",
        "gamma": "discount",
        "batch": "batch_size",
        "replay": "buffer_size replay_buffer_capacity",
        "ppo.num_envs": "num_processes n_envs",
        "ppo.rollout": "num_steps n_steps",
        "epochs": "update_epochs ppo_epoch n_epochs num_epochs",
        "minibatches": "num_minibatches num_mini_batch nminibatches",
        "ppo.clip": "clip_coef clip_param clip_range",
        "ppo.entropy_weight": "ent_coef entropy_coef",
        "ppo.value_weight": "vf_coef value_loss_coef",
        "drac.weight": "aug_coef",
        "shift.pad": "image_pad",
    }.items()
    for theirs in names.split()
}


@cache
def _adapter(section: type[Section], name: str) -> TypeAdapter[Any]:
    info = section.model_fields[name]
    kind: Any = Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
    return TypeAdapter(kind)


class Catalog:
    """The built-in names, and those that one sweep's plug-ins add."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.methods = {benchmark: dict(entries) for benchmark, entries in METHODS.items()}
        self.augmentations = dict(AUGMENTATIONS)
        self.sections: dict[str, type[Section]] = {}
        self.defaults: dict[str, Any] = {}
        self.plugins: dict[str, Plugin] = {}
        for name, section in settings.SECTIONS.items():
            self._add_section(name, section)
        for plugin in plugins:
            self.add(plugin)

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (list(self.plugins.values()),)

    def _add_section(self, name: str, section: type[Section]) -> None:
        self.sections[name] = section
        for key, info in section.model_fields.items():
            self.defaults[f"{name}.{key}" if name else key] = info.default

    @property
    def method_names(self) -> list[str]:
        return list(dict.fromkeys(name for entries in self.methods.values() for name in entries))

    def add(self, plugin: Plugin) -> None:
        if plugin.digest in self.plugins:
            return
        for name, part in plugin.parts.items():
            if name in {*self.method_names, *self.augmentations, *self.sections, *self.defaults, "none"}:
                raise InputError(f"{plugin.path}: the name '{name}' is taken; choose another")
            self._add_section(name, part.section)
            if part.is_method:
                entry = MethodEntry(name, "ppo", name, name, augments=part.augments, plugin=plugin.digest)
                self.methods["procgen"][name] = entry
            else:
                self.augmentations[name] = AugmentationEntry(name, name, plugin=plugin.digest)
        self.plugins[plugin.digest] = plugin

    def key(self, text: str) -> str:
        """The canonical name of a setting."""
        return choose(text, self.defaults, "setting", self._namesakes)

    def _namesakes(self, text: str) -> list[str]:
        """The settings that go by this name in other codebases, or within their sections."""
        section, _, name = map(fold, text.rpartition("."))
        name = _OTHER_NAMES.get(name, name)
        found = [key for key in self.defaults if fold(name) in (fold(key), fold(key.rpartition(".")[2]))]
        return [key for key in found if fold(key).startswith(f"{section}.")] or found

    def takes_fractions(self, key: str) -> bool:
        section, _, name = key.rpartition(".")
        return "float" in str(self.sections[section].model_fields[name].annotation)

    def parse(self, key: str, raw: object) -> Any:
        """Validate one value of a setting."""
        section, _, name = key.rpartition(".")
        if raw is None and self.defaults[key] is not None:
            raise InputError(f"{key} needs a value")
        try:
            value = _adapter(self.sections[section], name).validate_python(raw)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] == "value_error":
                raise InputError(f"{key}: {problem['ctx']['error']}") from None
            wanted = "expected two values, as in [0, 5M]" if key == "da.window" else problem["msg"].lower()
            raise InputError(f"{key}: {wanted}, not '{raw}'") from None
        if key in settings.METHOD_KEYS:
            return choose(value, self.method_names, "method")
        if key in settings.AUGMENTATION_KEYS and value is not None:
            return tuple(choose(name, [*self.augmentations, "none"], "augmentation") for name in value)
        return value

    def entry(self, benchmark: str, method: str) -> MethodEntry:
        entries = self.methods[benchmark]
        if method not in entries:
            raise InputError(f"method {method} does not run on {benchmark}. Choices: {', '.join(entries)}.")
        return entries[method]

    def default(self, benchmark: str, method: str, key: str) -> Any:
        entry = self.methods[benchmark].get(method)
        if entry and key in entry.defaults:
            return entry.defaults[key]
        return BENCHMARK_DEFAULTS[benchmark].get(key, self.defaults[key])

    def default_in_run(self, benchmark: str, method: str, key: str, teacher: str | None = None) -> Any:
        """As `default`, but a distillation's teacher trains with its own defaults."""
        entries = self.methods[benchmark]
        if method in entries and entries[method].loop == "exda" and key.startswith(("ppo.", "sac.", "drq.")):
            method = teacher or self.default(benchmark, method, "exda.teacher")
        return self.default(benchmark, method, key)
