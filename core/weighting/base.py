"""The interface that all weighting methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import prod

import torch
from torch import Tensor, nn

from core.geometry.checks import Vector, per_objective, require
from core.weighting.preferences import even_preferences

Parameters = Iterable[Tensor] | None


class Weighting(nn.Module, ABC):
    """Turns the `(..., p, m)` losses of a set into one loss to descend. It has no parameters to learn."""

    @abstractmethod
    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        """The weight of each loss, `(..., p, m)`, as a constant. Only Pareto MTL and EPO read `parameters`."""

    def forward(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        """The weighted losses, summed over members and objectives and averaged over samples; 0 for an empty batch."""
        return self.member_losses(losses, parameters).sum()

    def member_losses(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        """One step's loss before its sum over the members, `(p,)`."""
        weights = self.weights(losses, parameters)
        return sample_mean((weights.to(torch.promote_types(weights.dtype, torch.float32)) * losses).sum(-1))

    def is_training_step(self, losses: Tensor) -> bool:
        """Validation is none. It changes no state, and may run in only some of the processes."""
        return self.training and (torch.is_grad_enabled() or losses.requires_grad)


class PreferenceWeighting(Weighting):
    """A method that is told each member's trade-off. Without `preferences (p, m)`, they are spread evenly."""

    preferences: Tensor | None

    def __init__(self, preferences: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("preferences", None if preferences is None else torch.as_tensor(preferences))

    def preferences_for(self, points: Tensor) -> Tensor:
        """The preferences, shaped like `points`."""
        if self.preferences is not None:
            return checked_preference(self.preferences, points)
        return per_objective("preference", even_preferences(*points.shape[-2:]), points, points.shape)


def checked_preference(preference: Vector, losses: Tensor) -> Tensor:
    expanded = per_objective("preference", preference, losses, losses.shape)
    require(expanded >= 0, "expected a preference with no negative entry")
    return expanded


def unit_length(vectors: Tensor, axis: int) -> Tensor:
    """Non-negative vectors scaled to length 1, however small they are. Zero stays zero."""
    vectors = vectors / vectors.amax(axis, keepdim=True).clamp(min=torch.finfo(vectors.dtype).tiny)
    return vectors / vectors.square().sum(axis, keepdim=True).sqrt().clamp(min=1)


def sample_mean(values: Tensor) -> Tensor:
    """`(..., p)` to `(p,)`; 0 if there are no samples."""
    rows = values.reshape(-1, values.shape[-1])
    return rows.sum(0) / max(len(rows), 1)


def sample_count(losses: Tensor) -> int:
    return prod(losses.shape[:-2])
