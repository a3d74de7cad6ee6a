"""COSMOS (Ruchte and Grabocka, 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.checks import Vector, checked_set, widened
from core.preferences import sample_preferences
from core.weighting.base import Parameters, PreferenceWeighting, checked_preference


def cosmos(losses: Tensor, preference: Vector, lambda_: float) -> Tensor:
    """sum(r * L) - lambda * cos(r, L) along the last axis, differentiable.

    Args:
        losses: `(..., m)`.
        preference: r, broadcast against the losses.
        lambda_: at least 0, and small beside the losses: the cosine's gradient grows as they shrink.

    Returns:
        `(...)`.
    """
    _check_lambda(lambda_)
    values = widened(losses)
    if values.ndim == 0:
        raise ValueError("expected losses of shape (..., m objectives), got a single number")
    shares = checked_preference(preference, values)
    cosine = (shares / _length(shares) * values / _length(values)).sum(-1)
    return ((shares * values).sum(-1) - lambda_ * cosine).to(losses.dtype)


def _length(vectors: Tensor) -> Tensor:
    """The norm, but infinite for a zero vector: it has no direction, so its cosine and that gradient are 0."""
    norm = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return norm.where(norm > 0, torch.inf)


def _check_lambda(lambda_: float) -> None:
    if not 0 <= lambda_ < torch.inf:
        raise ValueError(f"expected a finite lambda of at least 0, got {lambda_}")


class COSMOS(PreferenceWeighting):
    """Linear scalarisation plus a pull towards each preference's ray.

    To learn a whole front with one network, call `draw` before each step and give the result to the
    network (see `Conditioned`). Otherwise each member keeps its own preference.
    """

    def __init__(self, preferences: Tensor | None = None, lambda_: float = 0.01, concentration: float = 1.0) -> None:
        super().__init__(preferences)
        _check_lambda(lambda_)
        self.lambda_, self.concentration = lambda_, concentration

    def draw(self, shape: Sequence[int], generator: torch.Generator | None = None) -> Tensor:
        """New preferences of `shape = (..., m)`, which also weight the losses from now on."""
        self.preferences = sample_preferences(shape, self.concentration, generator=generator)
        return self.preferences

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        points = checked_set(losses)
        shares, length = self.preferences_for(points), _length(points)
        ray, direction = shares / _length(shares), points / length
        pull = (ray - (ray * direction).sum(-1, keepdim=True) * direction) / length
        return (shares - self.lambda_ * pull).to(losses.dtype)

    def __call__(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return cosmos(losses, self.preferences_for(checked_set(losses)), self.lambda_).sum(-1).mean()
