"""The exact hypervolume and its gradient, for any number of objectives.

Both come from faces: -dHV/dL[i, j] is the part of the face of member i's box, normal to axis j, that
no other member covers (Emmerich and Deutz, 2014). A face is summed from products of gaps between
coordinates, never taken as the difference of two volumes, so float32 stays accurate under a far reference.
"""

import torch
from torch import Tensor

from core.checks import Vector, checked_columns
from core.columns import at_once, from_columns, in_chunks, refuse_past_limit
from core.slabs import cell_count, cut


def hypervolume(losses: Tensor, reference: Vector) -> Tensor:
    """The volume that each set dominates up to the reference, differentiable in the losses.

    Args:
        losses: `(..., p, m)`, all minimised. A member beyond the reference adds nothing.
        reference: `(m,)`, `(..., m)` or one number; a constant.

    Returns:
        `(...)`, in the type of `losses`.
    """
    columns, corner = checked_columns(losses, reference)
    m, p, _ = columns.shape
    cells = cell_count(p, max(m - 2, 0))
    refuse_past_limit(columns, m * cells)
    # Ranking along axis 0 breaks ties, so that what level members both cover is counted once.
    untied = torch.cat([columns[:1].argsort(1).argsort(1).to(columns.dtype), columns.minimum(corner)[1:]])
    first_faces = in_chunks(_first_faces, max(cells, p * p), untied, corner, torch.zeros_like(columns[0]))
    volume = (first_faces * (corner[0] - columns[0]).clamp(min=0)).sum(0).view(losses.shape[:-2])
    if losses.requires_grad:
        change = (losses - losses.detach()).to(columns.dtype)
        volume = volume - (from_columns(faces(columns, corner), change) * change).sum((-2, -1))
    return volume.to(losses.dtype)


def hypervolume_gradient(losses: Tensor, reference: Vector) -> Tensor:
    """dHV/dlosses, `(..., p, m)`, never positive. At a tie it is the derivative on the side of the lower loss.

    The arguments are those of `hypervolume`.
    """
    return -from_columns(faces(*checked_columns(losses, reference)), losses)


def faces(columns: Tensor, corner: Tensor, fronts: Tensor | None = None) -> Tensor:
    """Every uncovered face, `(m, p, n)`. Given `fronts (p, n)`, only members of one front cover each other."""
    m, p, n = columns.shape
    cells = cell_count(p, max(m - 2, 0))
    refuse_past_limit(columns, m * cells)
    if fronts is None:
        fronts = torch.zeros_like(columns[0])
    # Each set appears m times, with another axis first.
    both = torch.cat([columns.minimum(corner), corner], 1)
    turned = torch.cat([both.roll(-axis, 0) for axis in range(m)], 2)
    found = in_chunks(_first_faces, max(cells, p * p), turned[:, :p], turned[:, p:], fronts.repeat(1, m))
    return found.view(p, m, n).transpose(0, 1) * (columns <= corner)


def _first_faces(columns: Tensor, corner: Tensor, fronts: Tensor) -> Tensor:
    """The faces normal to axis 0, `(p, n)`.

    Within each slab of axes 2 and up, a face is a strip of axis 1, from the member to the lowest one ahead of it.
    """
    m, p, n = columns.shape
    covers = (columns[0].unsqueeze(1) < columns[0]) & (fronts.unsqueeze(1) == fronts)
    if m == 1:
        return (~covers.any(0)).to(columns.dtype)
    # floors[k, i] lifts member k out of member i's way, unless k is ahead of i.
    floors = corner[1].where(~covers, -torch.inf)
    if m == 2:
        return (floors.maximum(columns[1].unsqueeze(1)).amin(0) - columns[1]).clamp(min=0)

    slabs = cut(columns[2:], corner[2:])
    total = torch.zeros_like(columns[0])
    step = max(at_once(max(n, 1) * p, columns.device), 32)
    for in_play, volume in zip(slabs.in_play.split(step, 1), slabs.volume.split(step), strict=True):
        heights = columns[1].unsqueeze(1).where(in_play, corner[1])
        lowest = floors[0].unsqueeze(1).maximum(heights[0])
        for k in range(1, p):
            lowest.clamp_(max=floors[k].unsqueeze(1).maximum(heights[k]))
        total += lowest.sub_(heights).clamp_(min=0).mul_(volume).sum(1)
    return total
