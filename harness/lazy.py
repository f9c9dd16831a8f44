"""torch and NumPy, imported at their first use.

Planning reads the settings of methods, augmentations and encoders from the files that hold their code, and
must not wait seconds for torch. Those files import it from here.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "functional", "np", "torch"]


def _on_first_use(name: str) -> ModuleType:
    def load(attribute: str) -> Any:
        if attribute.startswith("__"):  # introspection is no use
            raise AttributeError(attribute)
        setattr(stand_in, attribute, value := getattr(import_module(name), attribute))
        return value

    stand_in = ModuleType(f"harness_lazy_{name.replace('.', '_')}")
    vars(stand_in)["__getattr__"] = load
    sys.modules[stand_in.__name__] = stand_in  # torch.compile looks modules up by name
    return stand_in


if TYPE_CHECKING:
    import numpy as np
    import torch
    from torch import Tensor
    from torch.nn import functional
else:
    np, torch, functional = map(_on_first_use, ("numpy", "torch", "torch.nn.functional"))

    class Tensor:
        """For annotations alone."""
