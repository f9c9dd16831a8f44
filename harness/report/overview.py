"""The tables and figures of a sweep that declares none: everything that it holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from harness import games
from harness.errors import InputError
from harness.report.dataset import DESIGN_KEYS, Config, Dataset
from harness.report.declaration import Column, Declaration, Part, method_label
from harness.report.rows import TRAINING
from harness.sweep.grid import read_overrides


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


def _parts(data: Dataset) -> list[Part]:
    worlds = defaultdict(list)
    for config in data.configs:
        worlds[config.benchmark, config.mode].append(config)
    parts = []
    for (benchmark, mode), configs in worlds.items():
        names = dict.fromkeys(config.augmentation for config in configs)
        entries = data.catalog.methods[benchmark]
        if len(names) > 1 and not any(
            c.augmentation == "none"
            and benchmark != "procgen"
            and getattr(entries.get(c.method), "augments", False)
            for c in configs
        ):
            names.pop("none", None)
        for name in names:
            own = [config for config in configs if config.augmentation == name]
            played = tuple(sorted({config.game for config in own}))
            own += [config for config in configs if config.augmentation == "none" and config.game in played]
            possible = (
                {split for game in played for split in games.splits_of(game, mode)}
                if benchmark == "procgen"
                else {"train"}
            )
            splits = tuple(split for split in games.SPLITS if split in data.splits and split in possible)
            parts.append(Part("scores", "", played, mode, name, splits, _columns(own, data)))
    return parts


def overview(data: Dataset, prefix: str = "") -> list[Declaration]:
    parts = _parts(data)
    scored = [part for part in parts if part.splits]
    has_ppo = {config.mode for config in data.configs if config.method == "ppo"}
    compared = tuple(part for part in scored if part.mode in has_ppo)
    tables = [("summary", "Scores relative to PPO", compared)] * bool(compared)
    tables += [("scores", "Scores", (part,)) for part in scored]
    tables += [("aggregates", "Interquartile mean and probability of improvement", compared)] * bool(compared)
    figures: list[tuple[str, str, tuple[Part, ...]]] = []
    if data.store:
        runs = [seed.run for config in data.configs for seed in config.seeds.values() if seed.run]
        drawn = tuple(dict.fromkeys(curve.split for run in runs for curve in run.curves)) or (TRAINING,)
        figures += [
            ("curves", "Learning curves", (replace(part, kind="curves", splits=drawn),)) for part in parts
        ]
        for part in parts:
            if bandits := tuple(
                column for column in part.columns if column.method in ("ucb_inda", "ucb_drac")
            ):
                figures.append(("arms", "Arms chosen", (replace(part, kind="arms", columns=bandits),)))
    return [
        Declaration(
            f"{prefix}{stem}_{number:02d}",
            kind,
            title + _subject(own) * (kind not in ("summary", "aggregates")),
            own,
        )
        for stem, items in (("table", tables), ("figure", figures))
        for number, (kind, title, own) in enumerate(items, 1)
    ]


def _subject(parts: tuple[Part, ...]) -> str:
    part = parts[0]
    mode = f" ({part.mode})" if part.benchmark == "procgen" else ""
    return f" with {part.augmentation}{mode}" if part.augmentation != "none" else mode
