"""The interface that all weighting methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor

from core.checks import Vector, per_objective, require
from core.preferences import even_preferences

Parameters = Iterable[Tensor] | None


class Weighting(ABC):
    """Turns the `(..., p, m)` losses of a set into one loss to descend."""

    @abstractmethod
    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        """The weight of each loss, `(..., p, m)`, as a constant. Only Pareto MTL and EPO read `parameters`."""

    def __call__(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        """The weighted losses, summed over members and objectives and averaged over samples."""
        return (self.weights(losses, parameters) * losses).sum((-2, -1)).mean()


class PreferenceWeighting(Weighting):
    """A method that is told each member's trade-off. Without `preferences (p, m)`, they are spread evenly."""

    def __init__(self, preferences: Tensor | None = None) -> None:
        self.preferences = preferences

    def preferences_for(self, points: Tensor) -> Tensor:
        """The preferences, shaped like `points`."""
        if self.preferences is not None:
            return checked_preference(self.preferences, points)
        return per_objective("preference", even_preferences(*points.shape[-2:]), points, points.shape)


def checked_preference(preference: Vector, losses: Tensor) -> Tensor:
    shares = per_objective("preference", preference, losses, losses.shape)
    require(shares >= 0, "expected a preference with no negative share")
    return shares


def unit_length(vectors: Tensor, axis: int) -> Tensor:
    """Non-negative vectors scaled to length 1, however small they are. Zero stays zero."""
    vectors = vectors / vectors.amax(axis, keepdim=True).clamp(min=torch.finfo(vectors.dtype).tiny)
    return vectors / vectors.square().sum(axis, keepdim=True).sqrt().clamp(min=1)


def sample_mean(points: Tensor) -> Tensor:
    """`(..., p, m)` averaged to `(p, m)`."""
    return points.reshape(-1, *points.shape[-2:]).mean(0)
