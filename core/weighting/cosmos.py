"""COSMOS (Ruchte and Grabocka, 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from core.geometry.checks import Vector, checked_set, widened
from core.weighting.base import Parameters, PreferenceWeighting, checked_preference, sample_mean
from core.weighting.preferences import sample_preferences


def cosmos(losses: Tensor, preference: Vector, lambda_: float) -> Tensor:
    """sum(r * L) - lambda * cos(r, L) along the last axis, differentiable.

    Args:
        losses: `(..., m)`.
        preference: r, broadcast against the losses.
        lambda_: at least 0, and small beside the losses: the cosine's gradient grows as they shrink.

    Returns:
        `(...)`, in at least float32.
    """
    _check_lambda(lambda_)
    values = widened(losses)
    if values.ndim == 0:
        raise ValueError("expected losses of shape (..., m objectives), got a single number")
    ray = checked_preference(preference, values)
    cosine = (ray / _length(ray) * values / _length(values)).sum(-1)
    return (ray * values).sum(-1) - lambda_ * cosine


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
        self.lambda_ = lambda_
        self.concentration = concentration
        self.drawn: Tensor | None = None

    def draw(self, shape: Sequence[int], generator: torch.Generator | None = None) -> Tensor:
        """New preferences, which also weight the losses from now on: `(m,)`, or `(n, m)` for each of n samples."""
        self.drawn = sample_preferences(shape, self.concentration, generator=generator)
        return self.drawn

    def preferences_for(self, points: Tensor) -> Tensor:
        drawn = self.drawn
        if drawn is None:
            return super().preferences_for(points)
        is_per_sample = drawn.ndim == points.ndim - 1 > 1 and drawn.shape[-2] != points.shape[-2]
        return checked_preference(drawn.unsqueeze(-2) if is_per_sample else drawn, points)

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        points = checked_set(losses)
        preferences = self.preferences_for(points)
        length = _length(points)
        ray = preferences / _length(preferences)
        direction = points / length
        pull = (ray - (ray * direction).sum(-1, keepdim=True) * direction) / length
        return (preferences - self.lambda_ * pull).to(losses.dtype)

    def member_losses(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return sample_mean(cosmos(losses, self.preferences_for(checked_set(losses)), self.lambda_))
