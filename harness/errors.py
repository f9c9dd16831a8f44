"""The errors that users see, and how the names they type are matched."""

import difflib
import re
from collections.abc import Callable, Collection


class InputError(ValueError):
    """A file, name or option is wrong. Commands print it and exit with 2 before any work starts."""


class StageError(RuntimeError):
    """Work cannot go on as things stand. Commands print it and exit with 1."""


def fold(name: str) -> str:
    """Drop case and separators, so that `Rand-FM` equals `rand_fm`."""
    return re.sub(r"[\s_+-]", "", name).lower()


def _nearest(text: str, choices: Collection[str]) -> list[str]:
    folded = {fold(choice): choice for choice in choices}
    return [folded[match] for match in difflib.get_close_matches(fold(text), folded, n=1, cutoff=0.7)]


def choose(
    name: object, choices: Collection[str], what: str, suggest: Callable[[str], list[str]] = lambda text: []
) -> str:
    """Return the choice that `name` spells, or raise an error that offers a likely one."""
    if isinstance(name, str) and name in choices:
        return name
    folded = {fold(choice): choice for choice in choices}
    text = str(name)[:200]
    if fold(text) in folded:
        return folded[fold(text)]
    offers = suggest(text) or _nearest(text, choices)
    hint = f"; did you mean {' or '.join(map(repr, offers))}?" if offers else "."
    listing = f" Choices: {', '.join(choices)}." if 1 < len(choices) <= 30 else ""
    raise InputError(f"unknown {what} '{text}'{hint}{listing}")


def describe(error: BaseException, brief: bool = False) -> str:
    """An unexpected error, up to 2,000 characters. A brief one stops at the first line that has an ending."""
    text = f"{type(error).__name__}: {error}".strip()
    if brief:
        text = re.sub(r":\s*\n\s*", ": ", text).partition("\n")[0]
    return text if len(text) <= 2000 else f"{text[:1000]} […] {text[-1000:]}"
