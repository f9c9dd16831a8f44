"""ExDA and its variants. They differ only in their settings, and the agent stays that of the teacher."""

from typing import TYPE_CHECKING, Any, cast

from harness.benchmarks.base import Interface
from harness.learn.distil.spec import Exda, PpoDistilSpec, SacDistilSpec, common_fields, teacher_steps
from harness.learn.entries import in_section, register
from harness.learn.method import BaseMethod
from harness.learn.ppo import spec as ppo
from harness.learn.sac import spec as sac
from harness.settings.values import percent
from harness.stages.runs import Segment

if TYPE_CHECKING:
    from harness.plan.reader import Reader

BATCH = 120  # the paper's 491,520 frames over its 4,096 minibatches


class PpoDistillation(BaseMethod):
    _interface, _sections, _distils = Interface.BATCHED, (Exda,), True
    _needs_augmentation = True

    @classmethod
    def plan_segments(cls, s: "Reader") -> list[Segment]:
        name = s.trainer("exda.teacher")
        segments = ppo.segments(s, name, "exda.teacher_augmentation", teacher_steps(s))
        teacher, entry = cast(ppo.PpoSpec, segments[-1].spec), s.entry(name)
        envs = teacher.ppo.num_envs
        spec = PpoDistilSpec(
            **common_fields(s, -(-s.get("exda.frames") // envs) * envs, BATCH),
            world=teacher.world,
            num_envs=envs,
            value_term=s.get("exda.value_term"),
            as_trained=bool(entry.plugin) and entry.target.changes_the_agent(),
        )
        return [*segments, spec.segment(s)]


class SacDistillation(BaseMethod):
    _interface, _sections, _distils = Interface.CONTINUOUS, (Exda,), True

    @classmethod
    def plan_segments(cls, s: "Reader") -> list[Segment]:
        segment = sac.segment(s, s.trainer("exda.teacher"), "exda.teacher_augmentation", teacher_steps(s))
        if not (teacher := cast(sac.SacSpec, segment.spec)).render:
            raise s.error(
                "exda.teacher", f"the teacher must learn from pixels, and {segment.method} does not"
            )
        if not s.entry(segment.method).target.learns_noise:
            raise s.error("exda.teacher", f"exda distils a Gaussian policy, and {segment.method} learns none")
        frames = min(segment.end // segment.stride, teacher.sac.replay)
        return [segment, SacDistilSpec(**common_fields(s, frames, teacher.sac.batch)).segment(s)]


def _variant(base: type, name: str, label: str, colour: str, **changes: Any) -> type:
    return register(name, label, defaults=in_section("exda", **changes), colour=colour)(
        type(name, (base,), {"__module__": __name__})
    )


_ON_SAC: dict[str, Any] = {"teacher": "rad", "teacher_augmentation": ("none",), "teacher_steps": percent(100)}
METHODS = [
    _variant(PpoDistillation, "exda", "ExDA", "#D55E00"),
    _variant(PpoDistillation, "exda_25m", "ExDA (25M)", "#CC6677", teacher_steps=percent(100)),
    _variant(PpoDistillation, "exda_reinit", "ExDA, reinit", "#44AA99", reinit=True),
    _variant(PpoDistillation, "exda_value", "ExDA + value", "#999933", value_term=True),
    _variant(PpoDistillation, "exda_inda", "ExDA(InDA)", "#661100", teacher="inda"),
    _variant(
        PpoDistillation, "exda_inda_reinit", "ExDA(InDA), reinit", "#6699CC", teacher="inda", reinit=True
    ),
    _variant(PpoDistillation, "ucb_exda", "UCB-ExDA", "#AA4499", teacher="ucb_inda"),
    _variant(
        SacDistillation, "exda", "ExDA", "#D55E00", **_ON_SAC, epochs=10, lr=1e-2, lr_schedule="constant"
    ),
]
