"""The tables and figures of a sweep that declares none: everything that it holds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from harness.benchmarks import SPLITS
from harness.errors import InputError
from harness.report.cells import Cells
from harness.report.dataset import Configuration, Dataset, differing_keys
from harness.report.declaration import Column, Declaration, Part
from harness.report.labels import ALL_DIGITS, method_label, setting_name, variant_label
from harness.report.rows import TRAINING

MAX_COLUMNS = 500
_OF_THE_TASK = {
    "steps",
    "levels.count",
    "levels.first",
}  # a head states these wherever columns differ in them
Entry = tuple[str, str, tuple[Part, ...]]  # the kind, the title and the parts


def _axes(configs: list[Configuration]) -> dict[str, set[str]]:
    """For each method, the settings that it varies within one game."""
    rivals, axes = defaultdict(list), defaultdict[str, set[str]](set)
    for config in configs:
        rivals[config.method, config.game].append(config)
    for (method, _), group in rivals.items():
        if len(group) > MAX_COLUMNS:
            raise InputError(
                f"{method} has {len(group):,} variants, above the limit of {MAX_COLUMNS} for a report; "
                "narrow it with overrides"
            )
        axes[method] |= differing_keys(group)
    return axes


def _order(value: str) -> tuple[float, str]:
    try:
        return float(value.removesuffix("%")), ""
    except ValueError:
        return float("inf"), value


def _columns(configs: list[Configuration], data: Dataset, without: str = "") -> tuple[Column, ...]:
    """One for each method, and one more for each way in which its settings vary. A head states those."""
    axes, by_game = _axes(configs), defaultdict(list)
    for config in configs:
        by_game[config.game].append(config)
    unequal = _OF_THE_TASK & set().union(*map(differing_keys, by_game.values()))
    variants: dict[tuple[str, tuple[tuple[str, str], ...]], dict[str, Configuration]] = defaultdict(dict)
    for config in configs:
        keys = (axes[config.method] | unequal | config.settings.keys() & data.design_keys) - {
            without,
            "eval.mode",
        }
        stated = [(key, data.value_of(config, key)) for key in sorted(keys)]
        own = variants[config.method, tuple(stated)]
        if config.game in own and not without:  # a file may give two budgets that its settings do not explain
            own = variants[config.method, (*stated, ("steps", str(config.steps)))]
        own[config.game] = config
    entries = data.catalog.methods[configs[0].benchmark.name]
    methods = {name: place for place, name in enumerate(entries)}
    ordered = sorted(
        variants, key=lambda v: (methods.get(v[0], len(methods)), v[0], [_order(value) for _, value in v[1]])
    )
    for digits in (3, ALL_DIGITS):  # all digits, if rounding would give two columns one head
        labels = [
            variant_label(
                method_label(method, configs[0].benchmark, data.catalog), method, dict(stated), digits
            )
            for method, stated in ordered
        ]
        if len(set(labels)) == len(labels):
            break
    return tuple(
        Column(label, variant[0], dict(variant[1]), variants[variant], entries.get(variant[0]))
        for label, variant in zip(labels, ordered, strict=True)
    )


def _parts(data: Dataset, base: Part) -> Iterator[Part]:
    """One for each benchmark, mode and augmentation. Methods that take no augmentation appear in all."""
    worlds = defaultdict(list)
    for config in data.configs:
        worlds[config.benchmark, config.mode, config.settings.get("eval.mode")].append(config)
    for (_, mode, eval_mode), configs in worlds.items():
        groups, shared = defaultdict[str, list[Configuration]](list), list[Configuration]()
        for config in configs:
            (shared if data.serves_any_augmentation(config) else groups[config.augmentation]).append(config)
        unplayed = {config.game for config in shared} - {c.game for own in groups.values() for c in own}
        for name, own in groups.items() or [("none", [])]:
            played = {config.game for config in own} | unplayed
            own = own + [config for config in shared if config.game in played]
            splits = tuple(split for split in SPLITS if any(split in c.splits for c in own))
            where = {"eval.mode": eval_mode} if eval_mode else {}
            yield replace(
                base,
                games=tuple(sorted(played)),
                mode=mode,
                augmentation=name,
                splits=splits,
                columns=_columns(own, data),
                where=where,
            )


def _subject(part: Part) -> str:
    evaluated = f", evaluated in {part.where['eval.mode']}" if part.where else ""
    mode = f" ({part.mode}{evaluated})" if part.benchmark.has_modes else ""
    return mode if part.augmentation == "none" else f" with {str(part.augmentation).replace('_', ' ')}{mode}"


def _ablations(data: Dataset, part: Part, kind: str) -> Iterator[Entry]:
    """For each setting that is an axis: a part for each value, then one for the methods without it."""
    configs = [config for column in part.columns for config in (column.configs or {}).values()]
    axes = _axes(configs)
    for key in sorted(set().union(*axes.values())):
        series = _columns(configs, data, without=key)
        varied = [config for config in configs if key in axes[config.method]]
        by_value = defaultdict(list)
        for config in varied:
            by_value[data.value_of(config, key)].append(config)
        defaults = tuple(sorted({data.default_of(config, key) for config in varied}, key=_order))
        rows = []
        for value in sorted(by_value, key=_order):
            columns = (
                replace(
                    column,
                    where=column.where | {key: value},
                    configs={
                        config.game: config
                        for config in by_value[value]
                        if config.method == column.method
                        and all(data.value_of(config, k) == v for k, v in column.where.items())
                    },
                )
                for column in series
                if key in axes[column.method]
            )
            rows.append(replace(part, kind=kind, columns=tuple(columns), axis=(key, value, defaults)))
        if constant := tuple(column for column in series if key not in axes[column.method]):
            rows.append(replace(part, kind=kind, columns=constant, axis=(key, None, defaults)))
        yield kind, f"Ablation of {setting_name(key)}{_subject(part)}", tuple(rows)


def _tables(data: Dataset, parts: list[Part]) -> Iterator[Entry]:
    by_benchmark = defaultdict(list)
    for part in parts:
        if splits := tuple(split for split in part.splits if split != "distance"):
            by_benchmark[part.benchmark].append(replace(part, splits=splits))
    for own in by_benchmark.values():
        cells = Cells(Declaration("", "summary", "", tuple(own)), data)
        has_baseline = any(cells.find_baseline(part, game)[0] for part in own for game in part.games)
        if own[0].normalise or own[0].baseline or (own[0].benchmark.usual_scale == "ppo" and has_baseline):
            is_ratio = cells.scale(own[0], "train") == "ppo"
            title = (
                f"Scores relative to {cells.baseline_name(own[0])}" if is_ratio else "Mean scores over games"
            )
            yield "summary", title, tuple(replace(part, kind="summary") for part in own)
    for part in parts:
        yield "scores", f"Scores{_subject(part)}", (part,)
    for own in by_benchmark.values():
        title = "Interquartile mean and probability of improvement"
        yield "aggregates", title, tuple(replace(part, kind="aggregates") for part in own)
    for part in parts:
        yield from _ablations(data, part, "ablation")


def _figures(data: Dataset, parts: list[Part]) -> Iterator[Entry]:
    for part in parts if data.store else ():
        configs = [config for column in part.columns for config in (column.configs or {}).values()]
        splits = tuple(
            dict.fromkeys(
                curve.split for config in configs for run in config.runs[:1] for curve in run.curves
            )
        )
        yield (
            "curves",
            f"Learning curves{_subject(part)}",
            (replace(part, kind="curves", splits=splits or (TRAINING,)),),
        )
        if bandits := tuple(column for column in part.columns if column.entry and column.entry.has_arms):
            yield "arms", f"Arms chosen{_subject(part)}", (replace(part, kind="arms", columns=bandits),)
    for part in parts:
        yield from _ablations(data, part, "ablation_curves")


def overview(data: Dataset, base: Part | None = None, prefix: str = "") -> list[Declaration]:
    """`base` holds the sweep's own baseline and scale."""
    parts = list(_parts(data, base or Part()))
    return [
        Declaration(f"{prefix}{stem}_{number:02d}", *entry)
        for stem, found in (("table", _tables(data, parts)), ("figure", _figures(data, parts)))
        for number, entry in enumerate(found, 1)
    ]
