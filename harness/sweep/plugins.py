"""Loads a user's file of methods and augmentations, and names it by its code."""

import ast
import hashlib
import inspect
import linecache
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import create_model

from harness.errors import InputError
from harness.sweep.settings import Section

T = TypeVar("T")
_MARK = "__harness_name__"


def register(name: str) -> Any:
    """Offer a function as an augmentation, or a subclass of `Method` as a method, under `name`."""
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        raise InputError('register takes a name of letters, digits and _, as in @register("invert")')

    def mark(target: T) -> T:
        setattr(target, _MARK, name)
        return target

    return mark


@dataclass(frozen=True)
class Part:
    target: Any
    section: type[Section]
    is_method: bool
    augments: bool


@dataclass(frozen=True)
class Plugin:
    path: Path
    source: str
    digest: str
    parts: dict[str, Part]

    def __reduce__(self) -> tuple[Any, ...]:
        return _execute, (self.path, self.source)


def _describe(name: str, target: Any) -> Part:
    """Settings are a function's parameters after the first two, or a class's annotated attributes."""
    if is_method := inspect.isclass(target):
        if not hasattr(target, "augments"):
            raise InputError(f"{name} must be a subclass of harness.Method")
        own = [base for base in reversed(target.__mro__) if not base.__module__.startswith("harness.")]
        keys = [key for base in own for key in inspect.get_annotations(base) if hasattr(target, key)]
        defaults = {key: getattr(target, key) for key in keys}
    else:
        defaults = {p.name: p.default for p in list(inspect.signature(target).parameters.values())[2:]}
    fields: dict[str, Any] = {}
    hints = inspect.get_annotations(target)
    for key, default in defaults.items():
        if type(default) not in (bool, int, float, str):
            raise InputError(f"the setting {name}.{key} needs a default that is a number, a flag or text")
        kind = float if hints.get(key) in (float, "float") else type(default)
        fields[key] = (kind, kind(default))
    section = create_model(name, __base__=Section, **fields)
    return Part(target, section, is_method, is_method and target.augments)


@cache
def _execute(path: Path, source: str) -> Plugin:
    tree = ast.parse(source, str(path))
    # Comments and layout stay out of the digest, so tidying a file costs no training.
    digest = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:16]
    module = sys.modules[f"harness_plugin_{digest}"] = ModuleType(f"harness_plugin_{digest}")
    linecache.checkcache(str(path))
    exec(compile(tree, str(path), "exec"), vars(module))
    marked = [item for item in vars(module).values() if _MARK in getattr(item, "__dict__", ())]
    if not marked:
        raise InputError("nothing in it is marked with @register")
    return Plugin(path, source, digest, {vars(it)[_MARK]: _describe(vars(it)[_MARK], it) for it in marked})


def load_plugin(path: Path) -> Plugin:
    try:
        return _execute(path, decode_source(path.read_bytes()))
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f"{path}:{lines[-1]}" if lines else path
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{where}: {cause}") from None
