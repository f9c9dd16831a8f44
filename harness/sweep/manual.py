"""Lists settings for people: for `harness settings`, and for the manual's page of them."""

from harness.benchmarks import BENCHMARKS
from harness.errors import fold
from harness.settings.fields import Setting
from harness.settings.values import spell
from harness.sweep.catalog import Catalog


def other_defaults(setting: Setting, catalog: Catalog) -> str:
    """Where a benchmark or a method has its own default."""
    owners: dict[str, list[str]] = {}
    for name, benchmark in BENCHMARKS.items():
        places = {name: benchmark.defaults}
        for entry in catalog.methods[name].values():
            is_namesake = sum(entry.name in entries for entries in catalog.methods.values()) > 1
            places[f"{entry.name} on {name}" if is_namesake else entry.name] = entry.defaults
        for owner, defaults in places.items():
            if defaults.get(setting.key, setting.default) != setting.default:
                owners.setdefault(spell(defaults[setting.key]), []).append(owner)
    return "; ".join(f"{value} for {', '.join(names)}" for value, names in owners.items())


def listed_settings(catalog: Catalog, word: str = "") -> list[tuple[str, str, str]]:
    """The name, default and meaning of each setting that mentions `word`, section by section."""
    order = list(dict.fromkeys(key.rpartition(".")[0] for key in catalog.settings))
    found = []
    for setting in sorted(catalog.settings.values(), key=lambda one: order.index(one.key.rpartition(".")[0])):
        if fold(word) in fold(f"{setting.key} {setting.description}") or setting.key in catalog.namesakes(
            word
        ):
            others = other_defaults(setting, catalog)
            meaning = f"{setting.description} Default: {others}." if others else setting.description
            found.append(
                (setting.key, "" if setting.default in (None, "", ()) else spell(setting.default), meaning)
            )
    return found
