"""Uncrowded hypervolume gradient ascent (Deist et al., 2020), for optimising a set of points."""

import torch
from torch import Tensor

from core.geometry.checks import Vector, checked_set
from core.geometry.columns import from_columns, in_chunks, refuse_past_limit, to_columns
from core.geometry.hypervolume import hypervolume
from core.geometry.ranks import ranks_and_twins
from core.geometry.slabs import cell_count, cut
from core.weighting.base import Parameters, unit_length
from core.weighting.hv import ReferenceWeighting, hv_weights

# Unlike the sweep for faces, the search for a gap holds all of a set's cells at once.
_CELL_COST = 8


def uncrowded_hypervolume(losses: Tensor, reference: Vector) -> Tensor:
    """HV - mean(ud^m), `(...)`, differentiable: ud is a dominated member's distance to the front's nearest gap."""
    points = checked_set(losses)
    excess = _excess(points)
    distances = torch.linalg.vector_norm(excess + (losses - points) * (excess > 0), dim=-1)
    return hypervolume(losses, reference) - distances.pow(points.shape[-1]).mean(-1)


def uhv_weights(losses: Tensor, reference: Vector) -> Tensor:
    """Unit weights `(..., p, m)`: the HV gradient on the front, and the way to its nearest gap behind it."""
    excess = _excess(checked_set(losses))
    behind = (excess > 0).any(-1, keepdim=True)
    return unit_length(excess, -1).to(losses.dtype).where(behind, hv_weights(losses, reference))


def _excess(points: Tensor) -> Tensor:
    """max(0, L - u) for each member's nearest local upper bound u of the front."""
    p, m = points.shape[-2:]
    cells = cell_count(p, m - 1) * m
    columns = to_columns(points)
    refuse_past_limit(columns, _CELL_COST * cells)
    return from_columns(in_chunks(_to_nearest_gap, cells, columns), points.shape)


def _to_nearest_gap(columns: Tensor) -> Tensor:
    on_front = ranks_and_twins(columns)[0] == 0
    # Bounding by the front's own extent, not by the reference, keeps the gaps between its members.
    nadir = columns.where(on_front, -torch.inf).amax(1, keepdim=True)
    front = columns.where(on_front, nadir)
    slabs = cut(front[:-1], nadir[:-1])
    bounds = torch.stack([*slabs.upper, front[-1].unsqueeze(1).where(slabs.in_play, nadir[-1]).amin(0)])
    excess = (columns.unsqueeze(2) - bounds.unsqueeze(1)).clamp(min=0)
    scale = (columns.amax((0, 1)) - columns.amin((0, 1))).clamp(min=torch.finfo(columns.dtype).tiny)
    nearest = (excess / scale).square().sum(0, keepdim=True).argmin(2, keepdim=True)
    return excess.take_along_dim(nearest, 2).squeeze(2) * ~on_front


class UHV(ReferenceWeighting):
    """Like `HV` on the front; dominated members head for its gaps. See `uhv_weights`."""

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return uhv_weights(losses, self.reference)
