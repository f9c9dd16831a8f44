import ast

from support import ROOT

from harness.sweep.catalog import Catalog

LAYERS = (
    *("errors", "games", "shipped", "store", "sweep", "plan", "envs", "learn"),
    *("execute", "report", "tune", "api", "doctor", "cli", "__main__"),
)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("harness"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "harness").rglob("*.py"):
        own = path.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
        assert all(LAYERS.index(other) <= LAYERS.index(own) for other in imports(path)), path


def test_the_manual_names_every_setting_method_and_augmentation():
    manual, catalog = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md")), Catalog()
    for name in (*catalog.defaults, *catalog.method_names, *catalog.augmentations):
        section, _, key = name.rpartition(".")
        assert f"`{name}" in manual or (f"`{section}.`" in manual and f"`{key}`" in manual), name
