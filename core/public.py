"""Everything that `import core` offers."""

from core.geometry.hypervolume import hypervolume, hypervolume_gradient
from core.geometry.ranks import domination_ranks
from core.weighting import METHODS, make_weighting
from core.weighting.base import Weighting
from core.weighting.cosmos import COSMOS, cosmos
from core.weighting.epo import EPO
from core.weighting.hv import HV, MeanHV, hv_weights
from core.weighting.linear import Linear
from core.weighting.pareto_mtl import ParetoMTL
from core.weighting.preferences import Conditioned, even_preferences, sample_preferences
from core.weighting.uhv import UHV, uhv_weights, uncrowded_hypervolume

__all__ = [
    "COSMOS",
    "EPO",
    "HV",
    "METHODS",
    "UHV",
    "Conditioned",
    "Linear",
    "MeanHV",
    "ParetoMTL",
    "Weighting",
    "cosmos",
    "domination_ranks",
    "even_preferences",
    "hv_weights",
    "hypervolume",
    "hypervolume_gradient",
    "make_weighting",
    "sample_preferences",
    "uhv_weights",
    "uncrowded_hypervolume",
]
