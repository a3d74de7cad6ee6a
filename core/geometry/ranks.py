"""Non-dominated sorting."""

import torch
from torch import Tensor

from core.geometry.checks import checked_set
from core.geometry.columns import in_chunks, refuse_past_limit, to_columns

_FEW_MEMBERS = 16  # up to here, p passes over the whole table are quicker than sorting it first


def domination_ranks(losses: Tensor) -> Tensor:
    """The front of each member: 0 if nothing dominates it, 1 if only front 0 does, and so on.

    Args:
        losses: `(..., p, m)`. Identical members share a front.

    Returns:
        `(..., p)` integers.
    """
    return ranks_and_twins(to_columns(checked_set(losses)))[0].T.reshape(losses.shape[:-1]).long()


def as_front(points: Tensor) -> Tensor:
    """`(..., p, 2)` with the first losses rising and the second falling, so that no member dominates another."""
    return torch.stack([points[..., 0].sort().values, points[..., 1].sort(descending=True).values], -1)


def ranks_and_twins(columns: Tensor) -> Tensor:
    """`(3, p, n)`: each member's front, how many members equal it (itself too), and its place among those."""
    m, p, _ = columns.shape
    refuse_past_limit(columns, p * p * m)
    return in_chunks(_compare, p * p, columns)


def _compare(columns: Tensor) -> Tensor:
    p = columns.shape[1]
    no_better = columns[0, :, None] >= columns[0]
    for column in columns[1:]:
        no_better &= column[:, None] >= column
    equal = (no_better & no_better.transpose(0, 1)).float()
    dominated = no_better.float() - equal

    depth = torch.ones_like(dominated[0])
    if p <= _FEW_MEMBERS:  # each pass settles one more front
        for _ in range(p - 1):
            depth = (dominated * depth).amax(1) + 1
    else:  # a member has more dominators than any of them has, so in this order they are ranked before it
        order = dominated.sum(1).argsort(0)
        rows = dominated.gather(0, order[:, None].expand_as(dominated))
        for row, member in zip(rows[1:], order[1:], strict=True):
            depth = depth.scatter(0, member[None], (row * depth).amax(0, keepdim=True) + 1)

    earlier = equal.new_ones(p, p).tril(-1).unsqueeze(-1)
    return torch.stack([depth - 1, equal.sum(1), (equal * earlier).sum(1)])
