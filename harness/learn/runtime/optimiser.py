"""Adam on one flat vector of parameters.

With parameters, gradients and moments each in one tensor, clipping, PAGrad's projection and a step are a few
kernels whatever the network, and all of them can be captured in a CUDA graph.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from harness.errors import StageError
from harness.learn.runtime.diagnostics import Diagnostics

GPU_PIECES = 36  # the most that one launch takes


def _memory_order(tensor: Tensor) -> Tensor:
    """Convolution weights lie channels-last."""
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor


class Flat:
    """Moves some parameters into one vector, of which they become views."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self.vector = torch.cat(
            [_memory_order(parameter.detach()).flatten() for parameter in self.parameters]
        )
        pieces = self.vector.split([parameter.numel() for parameter in self.parameters])
        for parameter, piece in zip(self.parameters, pieces, strict=True):
            view = piece.view(_memory_order(parameter).shape)
            parameter.data = view.permute(0, 3, 1, 2) if view.ndim == 4 else view

    def part(self, parameters: Iterable[Tensor]) -> "Flat":
        """Some neighbouring parameters where they lie, so that a second optimiser can move them too."""
        part, places = copy.copy(self), {id(one): place for place, one in enumerate(self.parameters)}
        found = sorted(places.get(id(one), -2) for one in parameters)
        if not found or found[0] < 0 or found[-1] - found[0] + 1 != len(found):
            raise StageError("a second Adam takes the trained parameters of one module, or of the encoder")
        part.parameters = self.parameters[found[0] : found[-1] + 1]
        start, size = (sum(map(Tensor.numel, own)) for own in (self.parameters[: found[0]], part.parameters))
        part.vector = self.vector[start : start + size]
        return part


def flat_gradient(loss: Tensor, parameters: Sequence[Tensor], keep_graph: bool = False) -> Tensor:
    gradients = torch.autograd.grad(loss, parameters, retain_graph=keep_graph, materialize_grads=True)
    return torch.cat([_memory_order(gradient).flatten() for gradient in gradients])


def clip_norm(gradient: Tensor, limit: float, log: Diagnostics | None = None) -> Tensor:
    norm = gradient.norm()
    if log:
        log.add([("grad_norm", norm)])
    return gradient * (limit / (norm + 1e-6)).clamp(max=1)


class Adam:
    """torch's fused kernel alone: `torch.optim` takes seconds to import, and ties its state to a device."""

    def __init__(
        self, flat: Flat, lr: float, eps: float = 1e-8, beta1: float = 0.9, weight_decay: float = 0.0
    ) -> None:
        self.vector, self.parameters, self.lr = flat.vector, flat.parameters, flat.vector.new_tensor(lr)
        self._options: dict[str, Any] = {
            "beta1": beta1,
            "beta2": 0.999,
            "eps": eps,
            "weight_decay": weight_decay,
        }
        self._state = {name: torch.zeros_like(self.vector) for name in ("mean", "square")}
        self._state["steps"] = self.vector.new_zeros(())

    def step(self, gradient: Tensor) -> None:
        mean, square, steps = self._state.values()
        steps += 1
        # On a GPU, a small network in one piece would keep only a few multiprocessors busy.
        size = 64 * math.ceil(len(gradient) / 64 / (GPU_PIECES if gradient.is_cuda else 1))
        pieces = [vector.split(size) for vector in (self.vector, gradient, mean, square)]
        lists: list[Any] = [*pieces, [], [steps] * len(pieces[0])]
        torch._fused_adam_(*lists, lr=self.lr, amsgrad=False, maximize=False, **self._options)

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(state[name])

    def take_over(self, state: dict[str, Tensor], theirs: dict[str, int], ours: dict[str, int]) -> None:
        """Load the moments of the parameters that another optimiser had too. The sizes are by name."""
        self._state["steps"].copy_(state["steps"])
        for moment in ("mean", "square"):
            saved = dict(zip(theirs, state[moment].split([*theirs.values()]), strict=True))
            for name, piece in zip(ours, self._state[moment].split([*ours.values()]), strict=True):
                if theirs.get(name) == ours[name]:
                    piece.copy_(saved[name])
