"""The best possible set for a problem whose Pareto set is a known interval of one variable."""

from collections.abc import Callable

import torch
from torch import Tensor

import core


def best_set(losses: Callable[[Tensor], Tensor], low: Tensor, high: Tensor, p: int, reference: float) -> Tensor:
    """For each of n samples, the p values in [low, high] of largest hypervolume, `(n, p)`, the best of 24 starts."""
    low, high = low.double().unsqueeze(1), high.double().unsqueeze(1)
    starts = torch.rand(24, len(low), p, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    places = (torch.arange(p) + 1.8 * starts - 0.4).div(p).clamp(0, 1)
    optimizer = torch.optim.Rprop([places.requires_grad_()], lr=0.01, step_sizes=(1e-10, 0.03), maximize=True)
    for _ in range(150):
        optimizer.zero_grad()
        core.hypervolume(losses(low.lerp(high, places)), reference).sum().backward()
        optimizer.step()
        places.detach().clamp_(0, 1)
    found = low.lerp(high, places.detach())
    winner = core.hypervolume(losses(found), reference).argmax(0)
    return found[winner, torch.arange(len(low))].sort().values
