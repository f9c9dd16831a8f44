"""YAML as a tree that remembers lines and leaves every scalar as text, for the settings to interpret."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from harness.errors import InputError, choose

Model = TypeVar("Model", bound=BaseModel)
MAX_BYTES = 256 * 1024
MAX_NODES = 200_000  # after aliases are expanded
MAX_DEPTH = 20


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    where: str

    def error(self, message: object) -> InputError:
        return InputError(f"{self.where}: {message}")

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Put this node's file and line in front of any input error."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from None

    def items(self) -> list["Node"]:
        """A list's items; anything else counts as a list of one."""
        if self.value is None:
            return []
        return self.value if isinstance(self.value, list) else [self]

    def entries(self) -> dict[str, "Node"]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error("expected lines of the form 'key: value', with a space after each colon")
        return self.value or {}

    def fields(self, allowed: Collection[str]) -> dict[str, "Node"]:
        """A mapping whose keys must come from `allowed`."""
        found: dict[str, Node] = {}
        for text, node in self.entries().items():
            with node.blame():
                key = choose(text, allowed, "key")
            if found.setdefault(key, node) is not node:
                raise node.error(f"'{key}' is given twice")
        return found

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error("expected a single value")
        return self.value

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def validate(self, model: type[Model], **known: Any) -> Model:
        """Read a mapping into a model. `known` holds the fields that the caller has read already."""
        fields = self.fields(model.model_fields)
        try:
            return model.model_validate({key: node.plain() for key, node in fields.items()} | known)
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0]) if problem["loc"] else ""
            message = problem.get("ctx", {}).get("error", problem["msg"].lower())
            raise fields.get(key, self).error(f"{key}: {message}" if key else message) from None


class _Builder:
    def __init__(self, name: str, numbered: bool) -> None:
        self.name, self.numbered, self.nodes = name, numbered, 0

    def where(self, line: int) -> str:
        return f"{self.name}:{line + 1}" if self.numbered else self.name

    def build(self, node: Any, depth: int = 0, line: int | None = None) -> Node:
        where = self.where(node.start_mark.line if line is None else line)
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise InputError(f"{where}: more than {MAX_DEPTH} levels of nesting or {MAX_NODES:,} values")
        if isinstance(node, SequenceNode):
            return Node([self.build(item, depth + 1) for item in node.value], where)
        if not isinstance(node, MappingNode):
            return Node(None if node.tag.endswith(":null") else node.value.strip(), where)
        entries: dict[str, Node] = {}
        for key, value in node.value:
            child = self.build(value, depth + 1, key.start_mark.line)
            if not isinstance(key, ScalarNode):
                raise child.error("a key must be a plain name")
            if entries.setdefault(key.value, child) is not child:
                raise child.error(f"'{key.value}' is given twice")
        for base in entries.pop("<<").items() if "<<" in entries else ():
            entries = base.entries() | entries
        return Node(entries, where)


def parse(source: str | bytes, name: str, numbered: bool = True) -> Node:
    builder = _Builder(name, numbered)
    try:
        root = YAML(typ="safe", pure=True).compose(source)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            raise InputError(f"{name}: not a text file in UTF-8 ({str(error).splitlines()[0]})") from None
        problem = str(getattr(error, "problem", error))
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        if "\xa0" in (source if isinstance(source, str) else source.decode("utf-8", "ignore")):
            hint += "; the file holds no-break spaces, which should be plain ones"
        raise InputError(f"{builder.where(mark.line)}: not valid YAML: {problem}{hint}") from None
    except RecursionError:
        raise InputError(f"{name}: more than {MAX_DEPTH} levels of nesting") from None
    except (ValueError, OverflowError, AssertionError) as error:  # bad escapes and version directives
        raise InputError(f"{name}: not valid YAML: {error}") from None
    return Node(None, name) if root is None else builder.build(root)


def parse_argument(text: str, where: str) -> Node:
    """A value on the command line, where a comma makes a list unless the value is in quotes."""
    is_list = "," in text and not text.lstrip().startswith(("[", "{", "'", '"'))
    return parse(f"[{text}]" if is_list else text, where, numbered=False)


def read(path: Path) -> Node:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1024} kB")
    return parse(path.read_bytes(), str(path))
