"""The methods, augmentations, encoders and settings that a sweep can name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.benchmarks import BENCHMARKS, GAMES
from harness.benchmarks.base import Benchmark
from harness.errors import InputError, choose, fold
from harness.learn import registry
from harness.learn.entries import Entry, Sort
from harness.learn.plugins.loading import Plugin
from harness.settings.data import FINGERPRINT, DataKind, UserData
from harness.settings.fields import Role, Section, Setting
from harness.sweep.settings import Eval, Top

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

# The names that release 0.1 had. A plug-in may take any other built-in one, since it may have had it first.
_FIRST_NAMES = frozenset(
    "ppo oracle rad rand_fm drac drac_pagrad exdrac ucb_drac inda ucb_inda exda exda_25m exda_reinit "  # noqa: SIM905
    "exda_value exda_inda exda_inda_reinit ucb_exda sac sac_state drq dqn black crop shift grayscale cutout "
    "cutout_color random_conv color_jitter random_color flip flip_vertical rotate intensity erase tilt "
    "eval levels start da ucb randfm randnet".split()
)


def _built_in_settings() -> dict[str, Setting]:
    sections: list[type[Section]] = [
        Top,
        Eval,
        *(section for benchmark in BENCHMARKS.values() for section in benchmark.sections),
    ]
    groups = [*reversed(registry.METHODS.values()), registry.ENCODERS, registry.AUGMENTATIONS]
    found = [setting for section in sections for setting in section.settings.values()]
    found += (setting for entries in groups for entry in entries.values() for setting in entry.all_settings)
    return {setting.key: setting for setting in found}


_SETTINGS = _built_in_settings()


class Catalog:
    """The built-in names, and those that one sweep's plug-ins add."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.built_in_keys = set(_SETTINGS)
        self.folder = Path()  # from which relative paths start
        self.data: dict[Path, UserData] = {}
        self.data_texts: dict[str, str] = {}  # the fingerprint of each path as it was written
        self.methods = {benchmark: dict(entries) for benchmark, entries in registry.METHODS.items()}
        self.augmentations, self.encoders = dict(registry.AUGMENTATIONS), dict(registry.ENCODERS)
        self.settings = dict(_SETTINGS)
        self.plugins: dict[str, Plugin] = {}
        for plugin in plugins:
            self.add(plugin)

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (list(self.plugins.values()),)

    @property
    def method_names(self) -> list[str]:
        return list(dict.fromkeys(name for entries in reversed(self.methods.values()) for name in entries))

    @property
    def sections(self) -> set[str]:
        return {key.rpartition(".")[0] for key in self.settings}

    def add(self, plugin: Plugin) -> None:
        if plugin.sources.digest in self.plugins:
            return
        for name, entry in plugin.entries.items():
            if name not in _FIRST_NAMES and entry.sort is not Sort.ENCODER:
                self._give_way(name)
            taken = {*self.method_names, *self.augmentations, *self.sections, *self.settings, "none"}
            if name in taken or (entry.sort is Sort.ENCODER and name in self.encoders):
                raise InputError(f"{plugin.sources.path}: the name '{name}' is taken; choose another")
            self.settings = {one.key: one for one in entry.settings.values()} | self.settings
            if entry.sort is not Sort.METHOD:
                (self.encoders if entry.sort is Sort.ENCODER else self.augmentations)[name] = entry
                continue
            for benchmark in BENCHMARKS.values():
                if benchmark.interface is entry.target._interface:
                    self.methods[benchmark.name][name] = entry
        for entry in plugin.entries.values():
            given = {self.key(key): value for key, value in entry.own_defaults.items()}
            entry.defaults.update({key: self.parse(key, value) for key, value in given.items()})
        self.plugins[plugin.sources.digest] = plugin

    def _give_way(self, name: str) -> None:
        """A plug-in that had a name before the harness did keeps it, and so keeps its results."""
        keys = {key for key in self.built_in_keys if key.startswith(f"{name}.")}
        for entries in (*self.methods.values(), self.augmentations):
            for entry in [entry for entry in entries.values() if not entry.plugin]:
                if entry.name == name or any(one.key in keys for one in entry.all_settings):
                    del entries[entry.name]
        for key in keys:
            self.built_in_keys.remove(key)
            del self.settings[key]

    def _fingerprint(self, text: str, kind: DataKind) -> str:
        if FINGERPRINT.fullmatch(text):
            return text
        if (path := (self.folder / Path(text).expanduser()).absolute()) not in self.data:
            self.data[path] = UserData.read(path, kind)
        self.data_texts[text] = self.data[path].fingerprint
        return self.data[path].fingerprint

    def key(self, text: str) -> str:
        """The canonical name of a setting."""
        return choose(text, self.settings, "setting", self.namesakes)

    def namesakes(self, text: str) -> list[str]:
        """The settings that go by this name in other codebases, or within their sections."""
        section, _, name = map(fold, text.rpartition("."))
        name = _OTHER_NAMES.get(name, name)
        found = [key for key in self.settings if fold(name) in (fold(key), fold(key.rpartition(".")[2]))]
        return [key for key in found if fold(key).startswith(f"{section}.")] or found

    def parse(self, key: str, raw: object) -> Any:
        """Validate one value of a setting."""
        value, roles = self.settings[key].parse(raw), self.settings[key].roles
        if (kind := self.settings[key].data_kind) and value is not None:
            return self._fingerprint(str(value), kind)
        if Role.METHOD in roles:
            return choose(value, self.method_names, "method")
        if Role.ENCODER in roles:
            return choose(value, self.encoders, "encoder")
        if Role.AUGMENTATIONS in roles and value is not None:
            return tuple(choose(name, [*self.augmentations, "none"], "augmentation") for name in value)
        return value

    def entry(self, benchmark: Benchmark, method: str) -> Entry:
        entries = self.methods[benchmark.name]
        if method not in entries:
            raise InputError(
                f"method {method} does not run on {benchmark.name}. Choices: {', '.join(entries)}."
            )
        return entries[method]

    def default(self, benchmark: Benchmark, method: str, key: str, game: str = "") -> Any:
        entry = self.methods[benchmark.name].get(method)
        if entry and key in entry.game_defaults.get(game, ()):
            return entry.game_defaults[game][key]
        if entry and key in entry.defaults:
            return entry.defaults[key]
        return benchmark.defaults.get(key, self.settings[key].default)

    def default_in_run(self, game: str, method: str, key: str, teacher: str | None = None) -> Any:
        """As `default`, but a distillation's teacher trains with its own defaults."""
        entry = self.methods[(benchmark := GAMES[game]).name].get(method)
        if entry and entry.target._distils and "." in key and key not in entry.defaults:
            method = teacher or self.default(benchmark, method, "exda.teacher")
        return self.default(benchmark, method, key, game)
