"""The faces of a few members in many objectives, from a table with one cell for each subset of the members.

Slabs in which the same members are in play can be merged, and there are only 2^p such subsets, however many axes have
been cut. Each axis spreads a subset's volume over the smaller subsets that remain lower down on that axis. As with
slabs, only products of gaps are added, and every shape is known before any number is read.
"""

import torch
from torch import Tensor


def subset_cells(p: int, m: int) -> int:
    """The cells that one set's faces take to fill."""
    return m * (m - 1) * 2**p


def subset_faces(columns: Tensor, corner: Tensor, fronts: Tensor) -> Tensor:
    """Every uncovered face, `(m, p, n)`, of `columns` that do not pass `corner`.

    There is one table for each axis. Bit r of a cell's number stands for the r-th lowest member on that axis. Each
    table is cut along its axis and handed to the next, until it arrives at the one axis that has not cut it.
    """
    m, p, n = columns.shape
    edges, members = columns.sort(1)
    widths = edges.diff(dim=1, append=corner)
    sources = _sources(members)

    volumes = columns.new_zeros(m, 2**p, n)
    volumes[:, -1] = 1
    for _ in range(m - 1):
        volumes = _cut(volumes, widths).flatten(0, 1).gather(0, sources).view(m, 2**p, n)

    by_rank = _uncovered(volumes, edges, fronts.expand(m, p, n).gather(1, members))
    return torch.empty_like(columns).scatter(1, members, by_rank)


def _sources(members: Tensor) -> Tensor:
    """`(m * 2^p, n)`: for each cell of each table, the cell of the same subset in the table before."""
    m, p, n = members.shape
    bits = 2 ** members.argsort(1).roll(1, 0).gather(1, members)
    cells = (torch.arange(m, device=members.device).roll(1) * 2**p).view(m, 1, 1).expand(m, 1, n)
    for bit in bits.split(1, 1):
        cells = torch.cat([cells, cells + bit], 1)
    return cells.flatten(0, 1)


def _cut(volumes: Tensor, widths: Tensor) -> Tensor:
    """Walk down each table's axis from the reference. At each edge, the highest member left drops out of play."""
    result = volumes * widths[:, -1:]
    for rank in reversed(range(widths.shape[1] - 1)):
        without, within = volumes.chunk(2, 1)
        volumes = without + within
        result[:, : volumes.shape[1]].addcmul_(volumes, widths[:, rank : rank + 1])
    return result


def _uncovered(volumes: Tensor, edges: Tensor, fronts: Tensor) -> Tensor:
    """By rank: the volume of the subsets that hold a member, and none of its front that lies lower."""
    p = edges.shape[1]
    covers = (edges.unsqueeze(2) < edges.unsqueeze(1)) & (fronts.unsqueeze(2) == fronts.unsqueeze(1))
    bits = 2 ** torch.arange(p, device=edges.device)
    coverers = (covers * bits.view(p, 1, 1)).sum(1)
    numbers = torch.arange(2 ** (p - 1), device=edges.device).unsqueeze(1)

    faces = []
    for rank in reversed(range(p)):
        without, within = volumes.chunk(2, 1)
        is_clear = (numbers[: 2**rank] & coverers[:, rank : rank + 1]) == 0
        faces.append((within * is_clear).sum(1))
        volumes = without + within
    return torch.stack(faces[::-1], 1)
