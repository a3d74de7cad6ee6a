"""Hypervolume maximisation (Deist et al., arXiv:2102.04523)."""

import torch
from torch import Tensor

from core.geometry.checks import Vector, checked_columns, checked_set
from core.geometry.columns import from_columns, in_chunks
from core.geometry.faces import faces, require_within_limit
from core.geometry.ranks import as_front, ranks_and_twins
from core.weighting.base import Parameters, Weighting, unit_length
from core.weighting.batches import batch_mean

_MARGIN = 0.1  # for positive losses, the paper's reference of 1.1 x the worst
_TILT = 4.0  # twins' weights fall by e to this power from one objective to the next, so that they part at once
_MEMORY = 0.9  # of the running means: about ten steps, so that one small batch does not change the order
_LARGEST_EXPONENT = 100  # of a unit; within float32's range


def hv_weights(losses: Tensor, reference: Vector) -> Tensor:
    """The paper's Algorithm 1: each front's hypervolume gradient, scaled to unit length for each member.

    Args:
        losses: `(..., p, m)`; every leading index is a sample of its own.
        reference: `(m,)`, `(..., m)` or one number. Where a loss comes near it or passes it, it moves out.

    Returns:
        `(..., p, m)` non-negative constants. Identical members get different weights, so that they part.
    """
    columns, corner = checked_columns(losses, reference)
    m, p, _ = columns.shape
    require_within_limit(columns)
    return from_columns(in_chunks(_weights, p * m, columns, corner), losses.shape).to(losses.dtype)


def _weights(columns: Tensor, corner: Tensor) -> Tensor:
    best, worst = columns.amin(1, keepdim=True), columns.amax(1, keepdim=True)
    spread = worst - best
    corner = corner.maximum(worst + _MARGIN * worst.abs().maximum(spread))
    corner = corner.where(corner > worst, 1)  # every loss is 0

    # Faces multiply m - 1 gaps, some as small as the set and some as large as the box. In units between
    # the two they neither overflow nor vanish, and dividing by a power of two is exact.
    box = (corner - best).log2()
    unit = (
        box.lerp(spread.log2(), 0.5).where(spread > 0, box).round().clamp(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).exp2()
    )
    fronts, twins, place = ranks_and_twins(columns)
    weights = faces(columns / unit, corner / unit, fronts) * (unit.amin(0) / unit)
    return unit_length(weights * _tilt(twins, place, len(columns)), 0)


def _tilt(twins: Tensor, place: Tensor, m: int) -> Tensor:
    """Factors that lean the first of several identical members to the first objective, and the last to the last."""
    others = twins - 1
    favourite = place * (m - 1) / others.clamp(min=1)
    distance = (favourite - torch.arange(m, device=twins.device).view(m, 1, 1)).abs()
    return (distance * (-_TILT * others.clamp(max=1))).exp()


class ReferenceWeighting(Weighting):
    """A method that needs no preferences, only a reference point. A tensor moves and is saved with the module."""

    reference: Vector

    def __init__(self, reference: Vector) -> None:
        super().__init__()
        if isinstance(reference, Tensor):
            self.register_buffer("reference", reference.detach())
        else:
            self.reference = reference


class HV(ReferenceWeighting):
    """Spreads the members along each sample's own front. See `hv_weights`.

    Left alone, a network may take one end of the front for some samples and the other end for the rest. If the losses
    differ in scale, it then all but ignores the smaller one. So with two objectives, each sample's losses are sorted
    into one front, and each member gets the weights of the place that it has had on average so far. A sample whose
    members already form a front in that order gets its `hv_weights`.

    Args:
        keep_order: False gives the paper's Algorithm 1 as it is.
    """

    def __init__(self, reference: Vector, keep_order: bool = True) -> None:
        super().__init__(reference)
        self.keep_order = keep_order
        self.running_means = torch.empty(0)

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        if not self._can_order(losses) or self.running_means.shape != losses.shape[-2:]:
            return hv_weights(losses, self.reference)
        by_place = hv_weights(as_front(checked_set(losses)), self.reference)
        return by_place.index_select(-2, _places(self.running_means.to(losses.device))).to(losses.dtype)

    def member_losses(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        weighted = super().member_losses(losses)
        if self._can_order(losses) and self.is_training_step(losses):
            means = batch_mean(losses.detach(), together=True)
            if self.running_means.shape == means.shape:
                self.running_means = self.running_means.to(means).lerp_(means, 1 - _MEMORY)
            else:
                self.running_means = means
        return weighted

    def get_extra_state(self) -> Tensor:
        return self.running_means.clone()

    def set_extra_state(self, state: Tensor) -> None:
        self.running_means = state.clone()

    def _can_order(self, losses: Tensor) -> bool:
        return self.keep_order and losses.ndim > 2 and losses.shape[-1] == 2


def _places(points: Tensor) -> Tensor:
    """Of `points (p, 2)`, from 0 at the first objective's end, whatever the losses' scales."""
    ranks = points.argsort(dim=0, stable=True).argsort(0)
    return (ranks[:, 0] - ranks[:, 1]).argsort(stable=True).argsort()


class MeanHV(ReferenceWeighting):
    """Spreads the members' mean losses. One sample's own outputs may stay bunched."""

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        means = batch_mean(checked_set(losses), self.is_training_step(losses))
        return hv_weights(means, self.reference).to(losses.dtype).expand_as(losses)
