"""The one constructor of agents. Training, distillation, evaluation and `play` all use it.

An agent is a method's object: its network is `net`, and `observe` is what it does to observations.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from harness.benchmarks import GAMES
from harness.errors import StageError
from harness.learn import registry
from harness.learn.augment.applying import load_augmentations
from harness.learn.method import BaseMethod, Spaces
from harness.learn.networks.modules import UsersEncoder
from harness.learn.runtime.backend import Backend
from harness.learn.runtime.graphs import preparing
from harness.learn.runtime.optimiser import Adam
from harness.learn.runtime.rng import random_key
from harness.learn.runtime.speedups import GRAPHS
from harness.stages.runs import Stage
from harness.store import Store


def backend_for(stage: Stage, store: Store, backend: Backend) -> Backend:
    """A graph would freeze whatever a plug-in keeps in Python, so one is captured only if it asks to be."""
    plugins = (one for spec in (stage.spec, stage.agent_spec) for one in spec.components if one.plugin)
    is_safe = all(registry.find(one, {}, store).graph_depends_on is not None for one in plugins)
    return backend if is_safe else backend.without(GRAPHS)


@contextmanager
def _seeded(seed: int, backend: Backend) -> Iterator[None]:
    """torch's modules draw their first weights from one generator, which all the runs of a process share."""
    with preparing, torch.random.fork_rng([backend.device] if backend.on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if backend.on_gpu:
            torch.cuda.manual_seed(seed)
        yield


def _make_encoder(stage: Stage, store: Store, shape: tuple[int, ...], backend: Backend) -> nn.Module:
    component = stage.agent_spec.encoder_component
    target = registry.find(component, registry.ENCODERS, store).target
    if component.plugin:
        return UsersEncoder(partial(target, **component.settings), shape, backend)
    return target(shape, backend, **component.settings)


def build_agent(stage: Stage, store: Store, backend: Backend, spaces: Spaces) -> Any:
    spec = stage.agent_spec
    entry = registry.find(spec.method, registry.METHODS[GAMES[spec.game].name], store)
    # An evaluation's batches shrink, and each size would be compiled anew.
    augmentations = load_augmentations(spec.augmentations, store, None if stage.is_evaluation else backend)
    with _seeded(random_key(stage.seed, "modules", stage.spec is spec), backend):
        common = {"backend": backend, "augmentations": augmentations, "seed": stage.seed, "step": stage.begin}
        context = entry.target.make_context(stage, partial(_make_encoder, stage, store), spaces, **common)
        agent = entry.target(context, spec.method.settings, tuple(entry.graph_depends_on or ()))
    for owner in (context, agent):
        for value in vars(owner).values():
            if isinstance(value, nn.Module):
                value.to(backend.device)
            elif isinstance(value, Tensor):
                value.data = value.data.to(backend.device)
    if any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in _own_modules(agent).modules()):
        agent.whole_minibatch = True
    return agent


def _own_modules(agent: BaseMethod) -> nn.Module:
    modules = nn.Module()
    for name, value in vars(agent).items():
        if isinstance(value, nn.Module | nn.Parameter):
            setattr(modules, f"own_{name}", value)
    return modules


def trained_parameters(
    agent: BaseMethod, net: nn.Module, others: nn.Module | None = None
) -> dict[str, Tensor]:
    """What a loop's optimiser trains, by name: a network, and the modules that the method made.

    It leaves out frozen parameters, those of `others`, and those of the method's modules that are in a torch
    optimiser of the method's own.
    """
    optimisers = (value for value in vars(agent).values() if hasattr(value, "param_groups"))
    taken = {
        id(one) for optimiser in optimisers for group in optimiser.param_groups for one in group["params"]
    }
    taken |= {id(one) for module in (net, others) if module is not None for one in module.parameters()}
    own = {name: one for name, one in _own_modules(agent).named_parameters() if id(one) not in taken}
    return {name: one for name, one in (dict(net.named_parameters()) | own).items() if one.requires_grad}


def saved_agent(agent: BaseMethod) -> dict[str, Any]:
    """All that acting needs: the network's weights, and the method's state without its optimisers."""
    optimisers = {
        name
        for name, value in vars(agent).items()
        if isinstance(value, Adam) or hasattr(value, "param_groups")
    }
    state = {name: value for name, value in agent.state_dict().items() if name not in optimisers}
    return {"weights": agent.net.state_dict(), "agent": state}


def load_agent_state(agent: BaseMethod, saved: dict[str, Any]) -> None:
    agent.net.load_state_dict(saved["weights"])
    # Release 0.1 saved a method's state in whole states alone, under another key.
    state = saved.get("agent", saved.get("method"))
    if state is None and agent.overrides("observe") and agent.overrides("setup"):
        raise StageError(
            "these weights were saved without the state that the method's `observe` needs; train them "
            "again in a new store"
        )
    agent.load_state_dict(
        {name: value for name, value in (state or {}).items() if "agent" in saved or hasattr(agent, name)}
    )
