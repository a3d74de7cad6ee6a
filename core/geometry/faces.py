"""The uncovered faces of the members' boxes, by whichever exact method is less work for p and m.

-dHV/dL[i, j] is the part of the face of member i's box, normal to axis j, that no other member covers (Emmerich and
Deutz, 2014). A face is summed from products of gaps between coordinates, never taken as the difference of two volumes,
so float32 stays accurate under a far reference.
"""

import torch
from torch import Tensor

from core.geometry.columns import in_chunks, refuse_past_limit
from core.geometry.slabs import cell_count, first_slab_faces
from core.geometry.subsets import subset_cells, subset_faces

_SUBSET_COST = 5  # the time of a subset's cell, over that of one comparison in a slab; measured on a CPU


def require_within_limit(columns: Tensor) -> None:
    m, p, _ = columns.shape
    refuse_past_limit(columns, subset_cells(p, m) if _by_subsets(p, m) else m * _slab_cells(p, m))


def faces(columns: Tensor, corner: Tensor, fronts: Tensor | None = None) -> Tensor:
    """Every uncovered face, `(m, p, n)`. Given `fronts (p, n)`, only members of one front cover each other."""
    m, p, n = columns.shape
    if fronts is None:
        fronts = torch.zeros_like(columns[0])
    inside = columns.minimum(corner)
    if _by_subsets(p, m):
        found = in_chunks(subset_faces, m * 2**p, inside, corner, fronts)
    else:  # each set appears m times, with another axis first
        both = torch.cat([inside, corner], 1)
        turned = torch.cat([both.roll(-axis, 0) for axis in range(m)], 2)
        found = first_faces(turned[:, :p], turned[:, p:], fronts.repeat(1, m)).view(p, m, n).transpose(0, 1)
    return found * (columns <= corner)


def first_faces(columns: Tensor, corner: Tensor, fronts: Tensor) -> Tensor:
    """Only those normal to axis 0, `(p, n)`. On the other axes, `columns` do not pass `corner`."""
    m, p, _ = columns.shape
    if _by_subsets(p, m):
        return in_chunks(subset_faces, m * 2**p, columns, corner, fronts)[0]
    return in_chunks(first_slab_faces, max(_slab_cells(p, m), p * p), columns, corner, fronts)


def _slab_cells(p: int, m: int) -> int:
    return cell_count(p, max(m - 2, 0))


def _by_subsets(p: int, m: int) -> bool:
    return m > 3 and _SUBSET_COST * subset_cells(p, m) < m * p * _slab_cells(p, m)
