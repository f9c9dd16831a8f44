"""The result of an evaluation, as a store keeps it."""

import numpy as np


def summary(returns: list[float]) -> dict[str, float]:
    return {"score": float(np.mean(returns)), "std": float(np.std(returns)), "episodes": len(returns)}
