import ast

from support import ROOT, cli

from harness import AUGMENTATIONS, ENCODERS
from harness.sweep.catalog import Catalog
from scripts.record_settings import wanted_files

LAYERS = (
    *("errors", "lazy", "shipped", "store", "settings", "stages", "benchmarks", "learn", "sweep", "plan"),
    *("execute", "report", "share", "tune", "api", "doctor", "cli", "__main__"),
)


def imports(node):
    """Those that run. Annotations may name what lies above."""
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("harness"):
        yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield from (name for child in ast.iter_child_nodes(node) for name in imports(child))


def test_imports_run_one_way():
    for path in (ROOT / "harness").rglob("*.py"):
        own = path.relative_to(ROOT / "harness").parts[0].removesuffix(".py")
        assert all(
            LAYERS.index(other) <= LAYERS.index(own) for other in imports(ast.parse(path.read_text()))
        ), path


def test_the_manual_names_every_method_augmentation_and_encoder():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert not [
        name for name in (*Catalog().method_names, *AUGMENTATIONS, *ENCODERS) if f"`{name}`" not in manual
    ]


def test_every_setting_is_described_listed_in_the_manual_and_has_its_first_default_recorded():
    assert all(setting.description for setting in Catalog().settings.values())
    for path, text in wanted_files().items():
        assert path.read_text() == text, "run `make settings`"
    assert "ppo.reward_gamma" in cli("settings", "discount") and "levels.count" in cli(
        "settings", "num_levels"
    )
