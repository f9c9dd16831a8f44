"""The methods on SAC that differ only in their settings, so equal settings share their stages."""

from functools import partial
from typing import TYPE_CHECKING

from harness.learn.entries import in_section, register
from harness.learn.sac.method import SacMethod
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.plan.reader import Reader


sac_defaults = partial(in_section, "sac")
ONE_VIEW = {"drq.k": 1, "drq.m": 1}
SAC_AE = sac_defaults(batch=128, alpha_lr=1e-4, alpha_beta1=0.5, encoder_tau=0.05, conv_init="centre_tap")
_RAD = SAC_AE | sac_defaults(encoder_tanh=False)
_STATES = sac_defaults(
    action_repeat=1, batch=1024, lr=1e-4, alpha_lr=1e-4, tau=0.005, actor_period=1, log_std_min=-5.0
)
_STATES |= sac_defaults(warmup_agent_steps=5000, replay=1_000_000)


@register("sac", "SAC", graph_depends_on=(), colour="#000000")
class PlainSac(SacMethod):
    augments = False


@register("sac_state", "SAC (states)", defaults=_STATES, trains_as="sac", colour="#999999")
class StateSac(SacMethod):
    augments = False

    @classmethod
    def plan_frames(cls, s: "Reader", key: str) -> tuple[int, tuple[Component, ...]]:
        return 0, ()


@register(
    "rad", "RAD", defaults={"augmentation": ("crop",)} | ONE_VIEW | _RAD, trains_as="sac", colour="#E69F00"
)
class SacRad(SacMethod):
    @classmethod
    def plan_frames(cls, s: "Reader", key: str) -> tuple[int, tuple[Component, ...]]:
        """Its crop takes a window of a larger rendering."""
        if s.names(key) == ("crop",):
            return 100, (Component("window", {"size": s.benchmark.frame[0]}),)
        return super().plan_frames(s, key)


@register("drq", "DrQ", defaults={"augmentation": ("shift",)}, trains_as="sac", colour="#0072B2")
class Drq(SacMethod):
    pass
