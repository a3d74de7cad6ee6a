"""Hypervolume maximisation (Deist et al., arXiv:2102.04523)."""

import torch
from torch import Tensor

from core.checks import Vector, checked_columns, checked_set
from core.columns import from_columns, in_chunks, refuse_past_limit
from core.ranks import ranks_and_twins
from core.slabs import cell_count
from core.volume import faces
from core.weighting.base import Parameters, Weighting, sample_mean, unit_length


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
    refuse_past_limit(columns, m * cell_count(p, max(m - 2, 0)))
    return from_columns(in_chunks(_weights, p * m, columns, corner), losses)


def _weights(columns: Tensor, corner: Tensor) -> Tensor:
    best, worst = columns.amin(1, keepdim=True), columns.amax(1, keepdim=True)
    spread = worst - best
    # For positive losses this is the paper's 1.1 x worst.
    corner = corner.maximum(worst + 0.1 * worst.abs().maximum(spread))
    corner = corner.where(corner > worst, 1)  # every loss is 0

    # Faces multiply m - 1 gaps, some as small as the set and some as large as the box. In units between
    # the two they neither overflow nor vanish, and dividing by a power of two is exact.
    box = (corner - best).log2()
    unit = box.lerp(spread.log2(), 0.5).where(spread > 0, box).round().clamp(-100, 100).exp2()
    fronts, twins, place = ranks_and_twins(columns)
    weights = faces(columns / unit, corner / unit, fronts) * (unit.amin(0) / unit)
    return unit_length(weights * _tilt(twins, place, len(columns)), 0)


def _tilt(twins: Tensor, place: Tensor, m: int) -> Tensor:
    """Factors that lean the first of several identical members to the first objective, and the last to the last."""
    others = twins - 1
    favourite = place * (m - 1) / others.clamp(min=1)
    distance = (favourite - torch.arange(m, device=twins.device).view(m, 1, 1)).abs()
    return (distance * (-4 * others.clamp(max=1))).exp()


class HV(Weighting):
    """Spreads the members along each sample's own front. See `hv_weights`."""

    def __init__(self, reference: Vector) -> None:
        self.reference = reference

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return hv_weights(losses, self.reference)


class MeanHV(HV):
    """Spreads the members' mean losses. One sample's own outputs may stay bunched."""

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return hv_weights(sample_mean(checked_set(losses)), self.reference).to(losses.dtype).expand_as(losses)
