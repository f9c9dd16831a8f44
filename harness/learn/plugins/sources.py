"""Finds the files that a plug-in consists of, without running it: its own, its helpers and its data."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import decode_source, resolve_name
from pathlib import Path

from harness.errors import InputError
from harness.store import Store, files

MAX_FILES = 10_000


@dataclass
class Sources:
    path: Path
    main: str
    helpers: dict[str, str] = field(default_factory=dict)  # their code, by their path as in `tools/noise.py`
    data: dict[str, Path] = field(default_factory=dict)  # by the name that `data_file` is given
    digest: str = ""

    @classmethod
    def read(cls, path: Path) -> "Sources":
        sources = cls(path, decode_source(path.read_bytes()))
        sources._follow(sources.main, path, "", [path.parent, *_search_path()])
        sources.digest = sources.compute_digest()
        return sources

    def compute_digest(self) -> str:
        """Comments and layout stay out of it, so tidying a file costs no training."""
        digest = hashlib.sha256(ast.unparse(ast.parse(self.main)).encode())
        for name, code in sorted(self.helpers.items()):
            digest.update(f"\0{name}\0{ast.unparse(ast.parse(code))}".encode())
        for name, file in self._data_files():
            digest.update(f"\0{name}\0".encode() + hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()[:16]

    def companions(self) -> dict[Path, bytes]:
        """Its helpers and data, as they would lie if all were beside it."""
        found = {self.path.parent / name: code.encode() for name, code in self.helpers.items()}
        found |= {file: file.read_bytes() for _, file in self._data_files()}
        return {Path(os.path.normpath(path)): content for path, content in found.items()}

    def _follow(self, code: str, path: Path, package: str, folders: list[Path]) -> None:
        tree = ast.parse(code, str(path))
        for name in _data_names(tree):
            if Path(name).is_absolute() or not (file := self.path.parent / name).exists():
                raise InputError(
                    f"data_file: there is no {name} beside {self.path.name}; give a relative path"
                )
            self.data[name] = file
        for module in _imports(tree, package):
            stem = module.replace(".", "/")
            places = ((folder, name) for folder in folders for name in (f"{stem}/__init__.py", f"{stem}.py"))
            found = next(
                ((name, folder / name) for folder, name in places if (folder / name).is_file()), None
            )
            if found and found[0] not in self.helpers and found[1] != self.path:
                self.helpers[found[0]] = helper = decode_source(found[1].read_bytes())
                self._follow(helper, found[1], found[0].rpartition("/")[0].replace("/", "."), folders)

    def _data_files(self) -> Iterator[tuple[str, Path]]:
        """With the path that each has in the store."""
        for name, source in sorted(self.data.items()):
            inside = [source] if source.is_file() else sorted(filter(Path.is_file, source.rglob("*")))
            if len(inside) > MAX_FILES:
                raise InputError(f"data_file: {name} holds more files than the limit of {MAX_FILES:,}")
            yield from ((str(Path(_stored_name(name), file.relative_to(source))), file) for file in inside)

    def keep_in(self, store: Store) -> None:
        """Workers load this copy, so editing the originals cannot change work that is under way."""
        if (main := store.plugin(self.digest)).exists():
            return
        folder = main.with_suffix("")
        copies = [(folder / "helpers" / name, code.encode()) for name, code in self.helpers.items()]
        for target, content in copies:
            target.parent.mkdir(parents=True, exist_ok=True)
            files.write_bytes(target, content)
        for name, file in self._data_files():
            (target := folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            files.write_bytes(target, file.read_bytes())
        files.write_bytes(main, self.main.encode())  # last, so that it stands for the whole

    @classmethod
    def from_store(cls, store: Store, digest: str) -> "Sources":
        path, folder = store.plugin(digest), store.plugin(digest).with_suffix("")
        helpers = {
            str(file.relative_to(folder / "helpers")): file.read_text("utf-8")
            for file in folder.glob("helpers/**/*.py")
        }
        main = path.read_text("utf-8")
        names = (name for code in (main, *helpers.values()) for name in _data_names(ast.parse(code)))
        return cls(
            path, main, helpers, {name: folder / "data" / _stored_name(name) for name in names}, digest
        )


def _stored_name(name: str) -> str:
    """It keeps the file's suffix, and cannot lead out of the plug-in's folder."""
    return f"{hashlib.sha256(name.encode()).hexdigest()[:8]}-{Path(name).name}"


def _search_path() -> list[Path]:
    """The working folder and PYTHONPATH, but for folders that packages were installed into."""
    folders = map(Path, [".", *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
    return [folder for folder in folders if not any(folder.glob("*.dist-info"))]


def _data_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "data_file":
            match node.args:
                case [ast.Constant(str(name))]:
                    yield name
                case _:
                    raise InputError(
                        f'line {node.lineno}: data_file takes a path in quotes, as in data_file("table.npy")'
                    )


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Every module that the code may import, with the packages above it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        else:
            continue
        for parts in (name.split(".") for name in names):
            if parts[0] not in (*sys.stdlib_module_names, "harness"):
                yield from (".".join(parts[:depth]) for depth in range(1, len(parts) + 1))
