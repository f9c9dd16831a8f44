"""A plug-in whose methods change a loss's weight over time, each in a way that a user might."""

import torch

from harness import Method, register


class Weighted(Method):
    augments = False

    def setup(self):
        self.rollouts, self.tensor = 0, torch.tensor(1.0)

    def loss(self, batch):
        return super().loss(batch) + self.weight() * self.net(batch.frames).value ** 2


@register("by_step")
class ByStep(Weighted):
    def weight(self):
        return self.context.step


@register("by_return")
class ByReturn(Weighted):
    def weight(self):
        return self.context.mean_return


@register("by_number")
class ByNumber(Weighted):
    scale = 1  # until an attribute of the instance hides it

    def after_update(self):
        self.scale *= 2

    def weight(self):
        return self.scale


@register("by_new_tensor")
class ByNewTensor(Weighted):
    def before_update(self):
        self.tensor = self.tensor * 2

    def weight(self):
        return self.tensor


@register("by_object")
class ByObject(Weighted):
    class Schedule:
        value = 1

        def state_dict(self):
            return {"value": self.value}

    def setup(self):
        self.schedule = self.Schedule()

    def before_update(self):
        self.schedule.value += 1

    def weight(self):
        return self.schedule.value


@register("by_vars")
class ByVars(Weighted):
    def after_update(self):
        self.rollouts += 1

    def weight(self):
        return vars(self)["rollouts"]


@register("by_layer")
class ByLayer(Weighted):
    def setup(self):
        self.layers = torch.nn.Sequential(torch.nn.LeakyReLU())

    def before_update(self):
        self.layers[0].negative_slope = -self.context.step

    def weight(self):
        return self.layers(-torch.ones(1))


@register("by_buffer")
class ByBuffer(Weighted):
    def setup(self):
        self.layer = torch.nn.Module()
        self.layer.register_buffer("scale", torch.tensor(1.0))

    def before_update(self):
        self.layer.scale = self.layer.scale * 2

    def weight(self):
        return self.layer.scale


@register("by_callable")
class ByCallable(Weighted):
    class Schedule:
        def __call__(self):
            return self._step

    def setup(self):
        self.weight = self.Schedule()
        self.weight.itself = self.weight

    def before_update(self):
        self.weight._step = self.context.step


@register("by_assigning")
class ByAssigning(Weighted):
    def weight(self):
        self.tensor = self.tensor * 1.1
        return self.tensor


@register("by_turns")
class ByTurns(Weighted):
    def setup(self):
        self.weights = [0, 5]

    def weight(self):
        self.weights.reverse()
        return self.weights[0]


@register("in_place")
class InPlace(Weighted):
    def before_update(self):
        self.rollouts += 1
        self.tensor.fill_(self.rollouts)

    def weight(self):
        return self.tensor
