"""`make settings`: records each new setting's first default, and writes docs/settings.md."""

import json
from pathlib import Path

from harness.settings.fields import FIRST_DEFAULTS
from harness.settings.values import spell
from harness.sweep.catalog import Catalog
from harness.sweep.manual import listed_settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_INTRODUCTION = """\
# Settings

`harness settings WORD` prints the rows that mention a word. `make settings` writes this page from the code.

| Setting | Default | Meaning |
|---|---|---|
"""


def wanted_files() -> dict[Path, str]:
    """A recorded default is never changed, since the names of stored stages rest on it."""
    catalog, history = Catalog(), json.loads(FIRST_DEFAULTS.read_text())
    for key in sorted(catalog.settings.keys() - set(history["format_1"])):
        history["added_since"].setdefault(key, spell(catalog.settings[key].default))
    rows = (f"| `{key}` | {default} | {meaning} |\n" for key, default, meaning in listed_settings(catalog))
    return {FIRST_DEFAULTS: json.dumps(history, indent=1) + "\n", PAGE: _INTRODUCTION + "".join(rows)}


if __name__ == "__main__":
    for path, text in wanted_files().items():
        path.write_text(text, "utf-8")
