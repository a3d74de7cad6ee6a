"""Cuts the space below the reference into slabs, in each of which the same members are in play.

This is hypervolume by slicing objectives (While et al., 2006). A slab with k members in play is cut
into k + 1 along the next axis, whatever the values are, so every shape is known before any number
is read: there is no loop over samples and no host synchronisation.
"""

from math import comb
from typing import NamedTuple

import torch
from torch import Tensor


class Slabs(NamedTuple):
    """The s slabs of each of n sets."""

    in_play: Tensor  # (p, s, n): the member's box spans the slab on every axis that was cut
    volume: Tensor  # (s, n): the product of the slab's widths
    upper: list[Tensor]  # (s, n) for each axis that was cut: the slab's far side


def cell_count(p: int, axes: int) -> int:
    """The size of one set's `in_play` table after cutting `axes` axes."""
    return comb(p + axes, axes) * p


def cut(columns: Tensor, corner: Tensor) -> Slabs:
    """Slabs along every axis of `columns (axes, p, n)`, none of which lies beyond `corner (axes, 1, n)`."""
    axes, p, n = columns.shape
    device = columns.device
    in_play, volume = columns.new_ones(p, 1, n, dtype=torch.bool), columns.new_ones(1, n)
    upper: list[Tensor] = []
    children = torch.full((1,), p + 1, device=device)
    for axis in range(axes):
        values, end, parents = columns[axis].unsqueeze(1), corner[axis], len(children)
        edges = torch.cat([values.where(in_play, end).sort(0).values, end.expand(1, parents, n)])
        widths = edges.diff(dim=0, prepend=edges[:1])
        count = comb(p + axis + 1, axis + 1)
        parent = torch.arange(parents, device=device).repeat_interleave(children, output_size=count)
        place = torch.arange(count, device=device) - (children.cumsum(0) - children).index_select(0, parent)
        chosen = place * parents + parent
        upper = [*(side.index_select(0, parent) for side in upper), edges.flatten(0, 1).index_select(0, chosen)]
        in_play = (values < upper[-1]) & (in_play.index_select(1, parent) if axis else in_play)
        volume = (volume * widths).flatten(0, 1).index_select(0, chosen)
        children = place + 1
    return Slabs(in_play, volume, upper)
