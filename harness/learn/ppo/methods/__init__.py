"""The methods on PPO, in the order of a table's columns."""

from harness.learn.ppo.method import Oracle, PlainPpo
from harness.learn.ppo.methods.drac import Drac, DracPagrad, ExDrac, UcbDrac
from harness.learn.ppo.methods.inda import Inda, UcbInda
from harness.learn.ppo.methods.ppg import Ppg
from harness.learn.ppo.methods.randomised import Rad, RandFm

METHODS = [Oracle, PlainPpo, Rad, RandFm, Drac, DracPagrad, ExDrac, UcbDrac, Inda, UcbInda, Ppg]
