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
