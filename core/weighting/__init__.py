"""The weighting methods, by name."""

from inspect import signature
from typing import TypedDict, Unpack

from torch import Tensor

from core.geometry.checks import Vector
from core.weighting.base import Weighting
from core.weighting.cosmos import COSMOS
from core.weighting.epo import EPO
from core.weighting.hv import HV, MeanHV
from core.weighting.linear import Linear
from core.weighting.pareto_mtl import ParetoMTL
from core.weighting.uhv import UHV

METHODS: dict[str, type[Weighting]] = {
    "hv": HV,
    "hv-mean": MeanHV,
    "uhv": UHV,
    "cosmos": COSMOS,
    "linear": Linear,
    "pareto-mtl": ParetoMTL,
    "epo": EPO,
}


class Options(TypedDict, total=False):
    """Of all the methods together."""

    reference: Vector
    keep_order: bool
    preferences: Tensor | None
    stacked: bool
    lambda_: float
    concentration: float


def make_weighting(method: str, **options: Unpack[Options]) -> Weighting:
    """The weighting called `method`. It ignores options that only other methods take, so one call serves them all."""
    if method not in METHODS:
        raise ValueError(f"expected one of the methods {', '.join(METHODS)}; got {method!r}")
    known = Options.__annotations__.keys()
    if unknown := options.keys() - known:
        raise TypeError(f"expected options among {', '.join(sorted(known))}; got {', '.join(sorted(unknown))}")
    own = signature(METHODS[method]).parameters
    return METHODS[method](**{name: value for name, value in options.items() if name in own})
