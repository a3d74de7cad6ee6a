"""Cuts the space below the reference into slabs, in each of which the same members are in play.

This is hypervolume by slicing objectives (While et al., 2006). A slab with k members in play is cut
into k + 1 along the next axis, whatever the values are, so every shape is known before any number
is read: there is no loop over samples and no host synchronisation.
"""

from math import comb
from typing import NamedTuple

import torch
from torch import Tensor

from core.geometry.columns import LEAST_VECTOR, at_once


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
    in_play = columns.new_ones(p, 1, n, dtype=torch.bool)
    volume = columns.new_ones(1, n)
    upper: list[Tensor] = []
    children = torch.full((1,), p + 1, device=device)
    for axis in range(axes):
        values = columns[axis].unsqueeze(1)
        end = corner[axis]
        parents = len(children)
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


def first_slab_faces(columns: Tensor, corner: Tensor, fronts: Tensor) -> Tensor:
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
    step = max(at_once(max(n, 1) * p, columns.device), LEAST_VECTOR)
    for in_play, volume in zip(slabs.in_play.split(step, 1), slabs.volume.split(step), strict=True):
        heights = columns[1].unsqueeze(1).where(in_play, corner[1])
        lowest = floors[0].unsqueeze(1).maximum(heights[0])
        for k in range(1, p):
            lowest.clamp_(max=floors[k].unsqueeze(1).maximum(heights[k]))
        total += lowest.sub_(heights).clamp_(min=0).mul_(volume).sum(1)
    return total
