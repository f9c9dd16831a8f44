"""The methods on SAC, in the order of a table's columns."""

from harness.learn.sac.methods.autoencoder import SacAe
from harness.learn.sac.methods.curl import Curl
from harness.learn.sac.methods.drqv2 import DrqV2
from harness.learn.sac.methods.presets import Drq, PlainSac, SacRad, StateSac
from harness.learn.sac.methods.sada import Sada
from harness.learn.sac.methods.svea import Svea

METHODS = [PlainSac, StateSac, SacAe, Curl, SacRad, Drq, DrqV2, Svea, Sada]
