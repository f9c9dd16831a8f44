"""Runs a plug-in from its sources, and collects what it registers."""

import ast
import builtins
import inspect
import linecache
import sys
import threading
import traceback
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError
from harness.learn.entries import Entry, entry_of
from harness.learn.plugins.sources import Sources
from harness.store import Store

_DATA = "__harness_data__"
_loaded: dict[tuple[Path, str], "Plugin"] = {}
_loading = threading.RLock()


def data_file(name: str) -> Path:
    """A file or folder beside a plug-in. Its content counts in the names of the plug-in's stages."""
    tracked = sys._getframe(1).f_globals.get(_DATA)
    if tracked is None:  # the file was imported in the ordinary way, from a notebook perhaps
        return Path(sys._getframe(1).f_globals.get("__file__", "")).parent / name
    if name not in tracked:
        raise InputError("data_file must be called by that name, so that its files can be found beforehand")
    return Path(tracked[name])


@dataclass(frozen=True)
class Plugin:
    sources: Sources
    entries: dict[str, Entry]

    def __reduce__(self) -> tuple[Any, ...]:
        return _execute, (self.sources,)


class _Importer:
    """Gives a plug-in its own copies of its helpers, so that two plug-ins or versions never share one."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self._prefix = sources, f"harness_plugin_{sources.digest}"
        self._files = {
            file.removesuffix(".py").removesuffix("/__init__").replace("/", "."): file
            for file in sources.helpers
        }
        self._known = {name.rsplit(".", up)[0] for name in self._files for up in range(name.count(".") + 1)}
        self._helpers: dict[str, ModuleType] = {}
        self.executed: list[tuple[ModuleType, ast.AST]] = []

    def execute(self, module: ModuleType, code: str, path: Path) -> None:
        sys.modules[module.__name__] = module
        vars(module)[_DATA] = self._sources.data
        if self._known:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        linecache.cache[str(path)] = len(code), None, code.splitlines(keepends=True), str(path)
        self.executed.append((module, tree := ast.parse(code, str(path))))
        exec(compile(tree, str(path), "exec"), vars(module))

    def main(self) -> None:
        self.execute(ModuleType(self._prefix), self._sources.main, self._sources.path)

    def _helper(self, name: str) -> ModuleType:
        above, _, own = name.rpartition(".")
        parent = self._helper(above) if above else None
        if name not in self._helpers:
            module = self._helpers[name] = ModuleType(f"{self._prefix}.{name}")
            if parent:
                setattr(parent, own, module)
            if file := self._files.get(name):
                vars(module)["__harness_package__"] = file.rpartition("/")[0].replace("/", ".")
                self.execute(module, self._sources.helpers[file], self._sources.path.parent / file)
        return self._helpers[name]

    def _import(
        self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = (scope or {}).get("__harness_package__")
        full = resolve_name("." * level + name, package) if package else name
        if full not in self._known:
            return builtins.__import__(name, scope, local, fromlist, level)
        with _loading:
            module = self._helper(full)
            for inner in self._known.intersection(f"{full}.{item}" for item in fromlist or ()):
                self._helper(inner)
            return module if fromlist else self._helper(full.partition(".")[0])


def _makes_modules(module: ModuleType, tree: ast.AST) -> bool:
    """Whether the code calls a torch module's class, or `Parameter`."""
    if not (torch := sys.modules.get("torch")):
        return False
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        target: Any = module
        for name in ast.unparse(call.func).split("."):
            target = getattr(target, name, None)
        if inspect.isclass(target) and issubclass(target, torch.nn.Module | torch.nn.Parameter):
            return True
    return False


def _execute(sources: Sources) -> Plugin:
    with _loading:
        if (key := (sources.path, sources.digest)) not in _loaded:
            (importer := _Importer(sources)).main()
            modules = any(_makes_modules(*executed) for executed in importer.executed)
            found = filter(None, map(entry_of, vars(importer.executed[0][0]).values()))
            own = (entry for entry in found if not entry.target.__module__.startswith("harness."))
            entries = {entry.name: entry.in_plugin(sources.digest, modules) for entry in own}
            if not entries:
                raise InputError("nothing in it is marked with @register")
            for entry in entries.values():
                entry.settings  # noqa: B018 - a faulty one is reported now, with the file's name
            _loaded[key] = Plugin(sources, entries)
        return _loaded[key]


def stored_plugin(store: Store, digest: str) -> Plugin:
    return _loaded.get((store.plugin(digest), digest)) or _execute(Sources.from_store(store, digest))


def load_plugin(path: Path) -> Plugin:
    try:
        return _execute(Sources.read(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}:{lines[-1]}" if lines else path
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{where}: {cause}") from None
