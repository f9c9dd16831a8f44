"""A plug-in whose methods change a loss's weight over time, each in a way that a user might."""

import torch

from harness import Drac, Method, register

weights = [0]


class Weighted(Method):
    augments = False

    def loss(self, batch):
        return super().loss(batch) + self.weight() * self.net(batch.frames).value ** 2


@register("by_global")
class ByGlobal(Weighted):
    def before_update(self):
        weights[0] = self.context.step

    def weight(self):
        return weights[0]


@register("by_step")
class ByStep(Weighted):
    def weight(self):
        return self.context.step


@register("drac_by_step")
class DracByStep(Drac):
    """DrAC's promise about its graph is not inherited."""

    def before_update(self):
        self.weight = self.context.step


@register("naming_the_step", graph_depends_on=["context.step"])
class NamingTheStep(ByStep):
    pass


@register("in_place", graph_depends_on=[])
class InPlace(Weighted):
    def setup(self):
        self.tensor = torch.tensor(1.0)

    def before_update(self):
        self.tensor.fill_(self.context.step)

    def weight(self):
        return self.tensor


@register("dim")
def dim(frames, rng):
    return frames // 2
