"""A reproduction harness for data augmentation in pixel-based reinforcement learning."""

from importlib import import_module
from typing import Any

# Imported on first use, so that planning never waits for torch, pandas or a simulator.
_EXPORTS = {
    "AUGMENTATIONS": "harness.sweep.catalog",
    "METHODS": "harness.sweep.catalog",
    "InputError": "harness.errors",
    "Method": "harness.learn.methods.base",
    "Rng": "harness.learn.rng",
    "augmentation": "harness.learn.components",
    "curves": "harness.api",
    "load_sweep": "harness.sweep.file",
    "make_env": "harness.envs.vector",
    "register": "harness.sweep.plugins",
    "results": "harness.api",
    "run": "harness.api",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
