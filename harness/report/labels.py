"""How games, methods and settings are named in tables and figures."""

import re
from collections.abc import Mapping

from harness.benchmarks import SPLITS
from harness.benchmarks.base import Benchmark
from harness.sweep.catalog import Catalog

LATEX = "latex:"  # before a label, title or note that its author wrote in LaTeX
ALL_DIGITS = 15  # a float keeps this many of those that were typed
SPLIT_NAMES = {split: split.replace("_", "-") for split in SPLITS}
_CITED = {
    "planet": "PlaNet",
    "slac": "SLAC",
    "curl": "CURL",
    "svea_overlay": "SVEA, overlay",
    **{f"deep_{name.lower()}": f"{name}, 11 layers" for name in ("CURL", "RAD", "DrQ")},
    "pad": "PAD",
    "soda": "SODA",
    "soda_overlay": "SODA, overlay",
    "simple": "SimPLe",
    "efficient_rainbow": "Eff. Rainbow",
    "human": "Human",
    "random": "Random",
}
_SECTIONS = {
    **{name: name.upper() for name in ("ppo", "da", "rad", "ucb", "sac", "dqn", "ppg", "svea", "curl")},
    "exda": "ExDA",
    "drac": "DrAC",
    "drq": "DrQ",
    "drqv2": "DrQ-v2",
    "sac_ae": "SAC-AE",
    "randfm": "Rand-FM",
    "ucb_drac": "UCB-DrAC",
}
_UNITS = {"steps": "steps", "levels.count": "levels"}


def plain(text: str) -> str:
    return text.removeprefix(LATEX)


def game_name(game: str) -> str:
    return game.replace("_", " ").capitalize()


def method_label(method: str, benchmark: Benchmark, catalog: Catalog) -> str:
    entry = catalog.methods[benchmark.name].get(method)
    return entry.label if entry else _CITED.get(method, method)


def readable(value: str, digits: int = 3) -> str:
    """A setting's value as a paper would print it: 8M, 10,000, 0.99, 1.23e-4."""
    if re.fullmatch(r"\d{5,13}", value):
        return (
            f"{int(value) / 1e6:g}M" if int(value) >= 1e6 and int(value) % 10_000 == 0 else f"{int(value):,}"
        )
    if not re.fullmatch(r"-?\d+(\.\d+|(\.\d+)?e[+-]\d+)", value):
        return value
    number = float(value)
    if 0 < abs(number) < 0.01:
        return re.sub(r"\.?0*e-0?", "e-", f"{number:.{digits - 1}e}")
    rounded = f"{number:.{max(digits, len(str(int(abs(number)))))}g}"
    return value if rounded == "1" and number < 1 else rounded  # a discount of 0.9999 is not one of 1


def exact(value: str) -> str:
    """With all its digits, so that two values that a sweep compares never look alike."""
    return readable(value, ALL_DIGITS)


def setting_name(key: str, method: str = "") -> str:
    """Beside a method, its own section is left out."""
    section, _, name = key.rpartition(".")
    words = name if section == method else f"{_SECTIONS.get(section, section)} {name}"
    return words.replace("_", " ").strip()


def variant_label(label: str, method: str, settings: Mapping[str, str], digits: int = 3) -> str:
    """As in `DrAC (PPO lr = 1e-5, 200M steps)`."""
    changes = [
        f"{readable(value, digits)} {_UNITS[key]}"
        if key in _UNITS
        else f"{setting_name(key, method)} = {readable(value, digits)}"
        for key, value in sorted(settings.items())
    ]
    return f"{label} ({', '.join(changes)})" if changes else label


def listed(words: list[str], most: int = 8) -> str:
    words = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
