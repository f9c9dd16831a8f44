"""RAD and Rand-FM: PPO on randomised frames."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from harness.lazy import Tensor, functional, torch
from harness.learn.augment.functions import EACH, KERNEL_STD, random_conv
from harness.learn.entries import register
from harness.learn.ppo.method import Batch, Method
from harness.learn.ppo.spec import Cost, PpoSpec
from harness.learn.runtime import diagnostics
from harness.learn.runtime.rng import Rng, host_rng, random_key
from harness.settings.fields import Section
from harness.settings.values import Chance, Weight, one_of
from harness.stages.specs import Component

if TYPE_CHECKING:
    from harness.learn.ppo.network import Output
    from harness.plan.reader import Reader

CLEAN_ROLLOUTS = 0.1
TEST_KERNELS = 10
_HALF_REPLACED = {"grayscale", "color_jitter", "random_conv", "random_color"}


class Kernel(Section, name="randnet"):
    kernel: Annotated[
        str,
        one_of("redraw", "frozen"),
        "Whether the random convolution of Rand-FM, and of RAD, is drawn anew (redraw) or once (frozen).",
    ] = "redraw"


class Evaluation(Section, name="randfm"):
    eval: Annotated[
        str,
        one_of("mc", "clean", "frozen"),
        "How Rand-FM is evaluated: mc (its mean policy over 10 kernels), clean or frozen.",
    ] = "mc"


@register("rad", "RAD", reads=[Kernel], graph_depends_on=(), colour="#E69F00")
class Rad(Method):
    when: Annotated[
        str,
        one_of("after_rollout", "while_acting"),
        "When frames are augmented: after_rollout or while_acting.",
    ] = "after_rollout"
    prob: Annotated[
        Chance | None,
        "The chance that a frame is replaced. By default 0.5 for the four colour changes, and else 1.",
    ] = None

    @classmethod
    def plan_method(cls, s: "Reader", name: str, key: str) -> tuple[Component, tuple[Component, ...]]:
        own, augmentations = super().plan_method(s, name, key)
        names = [augmentation.name for augmentation in augmentations]
        if cls is Rad and names == ["random_conv"] and s.get("randnet.kernel") == "frozen":
            # The authors' RAD with random_conv is Rand-FM's input layer without the feature loss.
            return Component(
                "rand_fm", {"beta": 0.0, "redraw": False}, revision=s.entry("rand_fm").revision
            ), ()
        if own.settings["prob"] is None:
            own = replace(
                own, settings=own.settings | {"prob": 0.5 if _HALF_REPLACED.issuperset(names) else 1.0}
            )
        return own, augmentations

    @classmethod
    def plan_policy(cls, s: "Reader", trained: PpoSpec) -> dict[str, Any] | None:
        return {"mode": "frozen"} if trained.method.name == "rand_fm" else None

    def evaluate(self, frames: Tensor, rng: Rng, **options: Any) -> "Output":
        return self.net(frames)

    def replace(self, frames: Tensor, rng: Rng) -> Tensor:
        return torch.where(rng.chance(self.prob or 0, EACH), self.augment(frames, rng), frames)

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        return self.replace(frames, rng) if self.when == "while_acting" else frames

    def loss(self, batch: Batch) -> Tensor:
        rng = Rng(batch.env_keys) if self.when == "while_acting" else batch.rng
        return self.ppo_loss(batch, self.net(self.replace(batch.frames, rng)))


def draw_kernel(seed: int, purpose: object, device: "torch.device") -> Tensor:
    key = torch.full((1,), random_key(seed, "kernel", purpose), device=device)
    return Rng(key).normal((3, 3, 3, 3))[0] * KERNEL_STD


def convolve(frames: Tensor, kernel: Tensor) -> Tensor:
    return functional.conv2d(frames.permute(0, 3, 1, 2).float(), kernel, padding=1).permute(0, 2, 3, 1)


@register(
    "rand_fm",
    "Rand-FM",
    section="randfm",
    reads=[Kernel, Evaluation],
    graph_depends_on=["clean"],
    colour="#56B4E9",
)
class RandFm(Method):
    augments = False
    beta: Annotated[Weight, "The weight of the gap between features on randomised and on clean frames."] = (
        0.002
    )
    redraw: bool  # from randnet.kernel

    @classmethod
    def plan_method(cls, s: "Reader", name: str, key: str) -> tuple[Component, tuple[Component, ...]]:
        own = s.method_component(name)
        return replace(own, settings=own.settings | {"redraw": s.get("randnet.kernel") == "redraw"}), ()

    @classmethod
    def plan_policy(cls, s: "Reader", trained: PpoSpec) -> dict[str, Any] | None:
        if (mode := s.get("randfm.eval")) == "frozen" and trained.method.settings["redraw"]:
            raise s.error("randfm.eval", "randfm.eval=frozen needs randnet.kernel=frozen")
        return {"mode": mode}

    @classmethod
    def plan_cost(cls, settings: dict[str, Any], augmentations: int) -> Cost:
        return Cost(passes=1.33, rollouts_kept=cls.rollouts_kept)

    def setup(self) -> None:
        self.kernel = draw_kernel(self.context.seed, "frozen", self.context.backend.device)
        self.clean = False

    def before_rollout(self) -> None:
        if self.redraw:
            self.kernel.copy_(draw_kernel(self.context.seed, self.context.step, self.kernel.device))
            self.clean = bool(
                host_rng(self.context.seed, "clean", self.context.step).random() < CLEAN_ROLLOUTS
            )

    def observe(self, frames: Tensor, rng: Rng) -> Tensor:
        return frames if self.clean else convolve(frames, self.kernel)

    def loss(self, batch: Batch) -> Tensor:
        randomised = self.net(convolve(batch.frames, self.kernel))
        if not (self.beta or self.clean):
            return self.ppo_loss(batch, randomised)
        with torch.set_grad_enabled(self.clean):
            clean = self.net(batch.frames)
        mismatch = ((randomised.features - clean.features.detach()) ** 2).mean(1)
        diagnostics.log("feature_matching_loss", mismatch)
        return self.ppo_loss(batch, clean if self.clean else randomised) + self.beta * mismatch

    def evaluate(self, frames: Tensor, rng: Rng, mode: str = "clean", **options: Any) -> "Output":
        if mode == "clean":
            return self.net(frames)
        if mode == "frozen":
            return self.net(convolve(frames, self.kernel))
        views = [random_conv(frames, rng, "float") for _ in range(TEST_KERNELS)]
        outputs = [self.net(view) for view in views]
        log_probs = torch.stack([output.log_probs for output in outputs]).logsumexp(0) - math.log(
            TEST_KERNELS
        )
        return outputs[0]._replace(log_probs=log_probs)
