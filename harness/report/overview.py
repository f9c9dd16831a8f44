"""The tables and figures of a sweep that declares none: everything that it holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from harness import games
from harness.errors import InputError
from harness.report.dataset import DESIGN_KEYS, Config, Dataset
from harness.report.declaration import Column, Declaration, Part, method_label
from harness.report.rows import TRAINING
from harness.sweep.grid import read_overrides

Entry = tuple[str, str, tuple[Part, ...]]  # the kind, the title and the parts


def _column(config: Config, keys: Iterable[str], data: Dataset) -> Column:
    given = {key: config.settings[key] for key in sorted(keys) if key in config.settings}
    where: dict[str, object] = dict.fromkeys(keys)
    for key, text in given.items():
        try:
            where[key] = read_overrides([f"{key}={text}"], data.catalog)[key][0].value
        except (InputError, KeyError):  # a setting of a plug-in that is not loaded
            where[key] = text
    label = method_label(config.method, config.benchmark, data.catalog)
    return Column(", ".join([label, *(f"{key}={text}" for key, text in given.items())]), config.method, where)


def _columns(configs: list[Config], data: Dataset) -> tuple[Column, ...]:
    """One for each method, and one more for each way in which its settings vary within a game."""
    rivals = defaultdict(list)
    telling: dict[str, set[str]] = defaultdict(set)
    for config in configs:
        rivals[config.method, config.game, config.augmentation].append(config.settings)
        telling[config.method] |= config.settings.keys() & DESIGN_KEYS
    for (method, *_), group in rivals.items():
        telling[method] |= {
            key for own in group for key in own if any(own[key] != other.get(key) for other in group)
        }
    order = {name: place for place, name in enumerate(data.catalog.methods[configs[0].benchmark])}
    ordered = sorted(configs, key=lambda config: (order.get(config.method, len(order)), config.method))
    columns = (_column(config, telling[config.method], data) for config in ordered)
    return tuple({column.label: column for column in columns}.values())


def _splits(data: Dataset, played: tuple[str, ...], mode: str) -> tuple[str, ...]:
    if played[0] not in games.PROCGEN:
        return ("train",)
    possible = {split for game in played for split in games.splits_of(game, mode)}
    return tuple(split for split in games.SPLITS if split in data.splits and split in possible)


def _parts(data: Dataset) -> Iterator[Part]:
    """One for each benchmark, mode and augmentation. Methods that take no augmentation appear in all."""
    worlds = defaultdict(list)
    for config in data.configs:
        worlds[config.benchmark, config.mode].append(config)
    for (_, mode), configs in worlds.items():
        shared = [config for config in configs if data.serves_any_augmentation(config)]
        augmented = [config for config in configs if config not in shared]
        for name in dict.fromkeys(config.augmentation for config in augmented or shared):
            own = [config for config in augmented if config.augmentation == name]
            played = tuple(sorted({config.game for config in own or shared}))
            columns = _columns(own + [config for config in shared if config.game in played], data)
            yield Part("scores", "", played, mode, name, _splits(data, played, mode), columns)


def _subject(part: Part) -> str:
    mode = f" ({part.mode})" if part.benchmark == "procgen" else ""
    return mode if part.augmentation == "none" else f" with {part.augmentation}{mode}"


def _tables(data: Dataset, parts: list[Part]) -> Iterator[Entry]:
    with_ppo = {config.mode for config in data.configs if config.method == "ppo"}
    if compared := tuple(part for part in parts if part.mode in with_ppo):
        yield "summary", "Scores relative to PPO", compared
    for part in parts:
        yield "scores", f"Scores{_subject(part)}", (part,)
    if compared:
        yield "aggregates", "Interquartile mean and probability of improvement", compared


def _figures(data: Dataset, parts: list[Part]) -> Iterator[Entry]:
    runs = [run for config in data.configs for run in config.runs]
    splits = tuple(dict.fromkeys(curve.split for run in runs for curve in run.curves)) or (TRAINING,)
    for part in parts if runs else ():
        yield "curves", f"Learning curves{_subject(part)}", (replace(part, kind="curves", splits=splits),)
        if bandits := tuple(column for column in part.columns if column.method in ("ucb_inda", "ucb_drac")):
            yield "arms", f"Arms chosen{_subject(part)}", (replace(part, kind="arms", columns=bandits),)


def overview(data: Dataset, prefix: str = "") -> list[Declaration]:
    parts = list(_parts(data))
    entries = {
        "table": _tables(data, [part for part in parts if part.splits]),
        "figure": _figures(data, parts),
    }
    return [
        Declaration(f"{prefix}{stem}_{number:02d}", *entry)
        for stem, found in entries.items()
        for number, entry in enumerate(found, 1)
    ]
