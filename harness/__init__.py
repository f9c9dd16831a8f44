"""A reproduction harness for data augmentation in pixel-based reinforcement learning."""

from importlib import import_module
from typing import Any

# Imported on first use, so that planning never waits for torch, pandas or a simulator.
_EXPORTS = {
    name: f"harness.{module}"
    for module, names in {
        "api": "curves load_agent metrics results run",
        "benchmarks": "make_env",
        "errors": "InputError",
        "learn.augment.applying": "augmentation",
        "learn.dqn.method": "DqnMethod",
        "learn.entries": "register",
        "learn.plugins.loading": "data_file",
        "learn.ppo.method": "Method",
        "learn.ppo.methods": "Drac DracPagrad Inda Rad RandFm UcbDrac UcbInda",
        "learn.registry": "AUGMENTATIONS ENCODERS METHODS",
        "learn.runtime.rng": "Rng",
        "learn.sac.method": "SacMethod",
        "sweep.file": "load_sweep",
    }.items()
    for name in names.split()
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
