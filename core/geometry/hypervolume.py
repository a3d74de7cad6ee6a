"""The exact hypervolume and its gradient, for any number of objectives."""

import torch
from torch import Tensor

from core.geometry.checks import Vector, checked_columns
from core.geometry.columns import from_columns
from core.geometry.faces import faces, first_faces, require_within_limit


def hypervolume(losses: Tensor, reference: Vector) -> Tensor:
    """The volume that each set dominates up to the reference, differentiable in the losses.

    Args:
        losses: `(..., p, m)`, all minimised. A member beyond the reference adds nothing.
        reference: `(m,)`, `(..., m)` or one number; a constant.

    Returns:
        `(...)`, in at least float32: a half type would overflow.
    """
    columns, corner = checked_columns(losses, reference)
    require_within_limit(columns)

    # Ranking along axis 0 breaks ties, so that what two equal members both cover is counted once.
    untied = torch.cat([columns[:1].argsort(1).argsort(1).to(columns.dtype), columns.minimum(corner)[1:]])
    areas = first_faces(untied, corner, torch.zeros_like(columns[0]))
    total = (areas * (corner[0] - columns[0]).clamp(min=0)).sum(0).view(losses.shape[:-2])
    if losses.requires_grad:
        change = (losses - losses.detach()).to(columns.dtype)
        total = total - (from_columns(faces(columns, corner), losses.shape) * change).sum((-2, -1))
    return total


def hypervolume_gradient(losses: Tensor, reference: Vector) -> Tensor:
    """dHV/dlosses, `(..., p, m)`, never positive. At a tie it is the derivative on the side of the lower loss.

    The arguments and the result's type are those of `hypervolume`.
    """
    columns, corner = checked_columns(losses, reference)
    require_within_limit(columns)
    return -from_columns(faces(columns, corner), losses.shape)
