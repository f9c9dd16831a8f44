"""The methods on DQN, in the order of a table's columns."""

from harness.learn.dqn.method import DqnDrq, PlainDqn
from harness.learn.dqn.methods.rainbow import EfficientRainbow, OvertrainedRainbow

METHODS = [PlainDqn, OvertrainedRainbow, EfficientRainbow, DqnDrq]
