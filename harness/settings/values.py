"""The types of setting values, read the way people write them: `25e6`, `25M`, `80%`, `Random-Conv`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator

from harness.errors import choose

_NUMBER = r"(\d{1,20}\.?\d{0,20}|\.\d{1,20})(e[+-]?\d{1,2})?"
_SCALE = {"": 1, "k": 10**3, "m": 10**6, "million": 10**6, "b": 10**9}
GROUPED = re.compile(r"[1-9]\d{0,2}([, ]\d{3})+")  # as in 25,000,000
LARGEST = 10**12


def parse_count(value: object) -> int:
    """A whole number that is not negative."""
    text = str(value).strip().lower()
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"the point in '{value}' may group thousands; write the number without it")
    if GROUPED.fullmatch(text):
        text = re.sub("[, ]", "", text)
    if match := re.fullmatch(rf"\+?({_NUMBER})\s*(|k|m|million|b)", text.replace("_", "")):
        number = Fraction(match[1]) * _SCALE[match[4]]
        if number > LARGEST:
            raise ValueError(f"{value} is above the limit of {LARGEST:.0e}")
        if number.denominator == 1:
            return int(number)
    raise ValueError(f"expected a whole number such as 4096, 25e6 or 25M, not '{value}'")


@dataclass(frozen=True)
class Share:
    """A moment given as a percentage of the run's `steps`."""

    percent: Fraction


def parse_moment(value: object) -> int | Share:
    if isinstance(value, Share):
        return value
    if match := re.fullmatch(rf"({_NUMBER})\s*%", str(value).strip()):
        return Share(Fraction(match[1]))
    return parse_count(value)


def in_steps(value: Any, steps: int) -> Any:
    """Replace each percentage in a value by that share of `steps`."""
    if isinstance(value, tuple):
        return tuple(in_steps(item, steps) for item in value)
    return int(value.percent * steps / 100) if isinstance(value, Share) else value


def parse_names(value: object) -> tuple[str, ...]:
    """Several names, as a list or joined by `+`."""
    parts = value if isinstance(value, list | tuple) else str(value).split("+")
    return tuple(str(part).strip() for part in parts)


def as_list(value: object) -> object:
    """Where a list is expected, people also write one item, or nothing."""
    return [] if value is None else [value] if isinstance(value, str) else value


def spell(value: Any) -> str:
    """A value as an override would give it."""
    if isinstance(value, Share):
        return f"{float(value.percent):g}%"
    if isinstance(value, tuple):
        if all(isinstance(item, str) for item in value):
            return "+".join(value) or "none"
        return f"[{','.join(map(spell, value))}]"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def one_of(*choices: str) -> BeforeValidator:
    return BeforeValidator(lambda value: choose(value, choices, "value"))


def some_of(*choices: str) -> PlainValidator:
    def parse(value: object) -> tuple[str, ...]:
        word = str(value).lower()
        if word in ("true", "yes", "all"):
            return ("all",)
        if word in ("false", "no", "none"):
            return ()
        chosen = {choose(name, choices, "split") for name in parse_names(value)}
        return tuple(choice for choice in choices if choice in chosen)

    return PlainValidator(parse)


Whole = Annotated[int, BeforeValidator(parse_count)]
Count = Annotated[int, Field(gt=0), BeforeValidator(parse_count)]
Moment = Annotated[int | Share, PlainValidator(parse_moment)]
Names = Annotated[tuple[str, ...], PlainValidator(parse_names)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Chance = Annotated[float, Field(ge=0, le=1)]


def percent(number: int) -> Share:
    return Share(Fraction(number))


def as_share(value: Any, steps: int) -> Any:
    """Whole percentages of the budget are written as such, so that a miniature is labelled like its model."""
    if isinstance(value, tuple):
        return tuple(as_share(item, steps) for item in value)
    if isinstance(value, int) and 100 * value % steps == 0:
        value = Share(Fraction(100 * value, steps))
    return 0 if value == percent(0) else value
