"""The folder that holds all results. `docs/architecture.md` describes its format."""

from harness.store.folder import Contents, StageFolder
from harness.store.root import Store

__all__ = ["Contents", "StageFolder", "Store"]
