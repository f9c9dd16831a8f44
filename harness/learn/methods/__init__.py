"""The methods that run on the PPO loop."""

from harness.learn.methods.base import Method
from harness.learn.methods.drac import Drac, DracPagrad, ExDrac, UcbDrac
from harness.learn.methods.inda import Inda, UcbInda
from harness.learn.methods.randomised import Rad, RandFm

BUILT_IN: dict[str, type[Method]] = {
    "ppo": Method,
    "rad": Rad,
    "rand_fm": RandFm,
    "drac": Drac,
    "drac_pagrad": DracPagrad,
    "exdrac": ExDrac,
    "ucb_drac": UcbDrac,
    "inda": Inda,
    "ucb_inda": UcbInda,
}
