"""Preferences: vectors of m non-negative numbers that sum to 1."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.geometry.checks import can_skip_waiting

_EVEN: dict[tuple[int, int], list[list[float]]] = {}  # torch.compile warns about functools.cache


def even_preferences(p: int, m: int) -> Tensor:
    """`(p, m)` preferences spread over the simplex, corners included, from the first objective's to the last's."""
    if p < 1 or m < 1:
        raise ValueError(f"expected at least one member and one objective, got p = {p} and m = {m}")
    if (p, m) not in _EVEN:
        _EVEN[p, m] = _spread(p, m)
    return torch.tensor(_EVEN[p, m])


def _spread(p: int, m: int) -> list[list[float]]:
    """The coarsest lattice with enough points, thinned by taking the farthest point each time.

    Plain Python, so that torch.compile folds it into a constant.
    """
    centre = [1 / m] * m
    if p == 1 or m == 1:
        return [centre] * p
    parts = 0
    lattice = [[0] * m]
    while len(lattice) < p:
        parts += 1
        lattice = [
            [*point[:j], point[j] + 1, *point[j + 1 :]]
            for point in lattice
            for j in range(m)
            if not any(point[j + 1 :])
        ]
    candidates = [[count / parts for count in point] for point in lattice]
    chosen = candidates if len(candidates) == p else [point for point in candidates if max(point) == 1][:p]
    candidates = [*candidates, centre]
    while len(chosen) < p:
        gaps = [min(sum((a[j] - b[j]) ** 2 for j in range(m)) for b in chosen) for a in candidates]
        chosen.append(candidates[gaps.index(max(gaps))])
    return sorted(chosen, reverse=True)


def sample_preferences(
    shape: Sequence[int],
    concentration: float = 1.0,
    *,
    device: torch.device | str | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Preferences of `shape = (..., m)` from a Dirichlet distribution. A concentration under 1 favours the corners."""
    if not concentration > 0:
        raise ValueError(f"expected a concentration above 0, got {concentration}")
    # torch.distributions takes no generator, and Apple GPUs have no gamma sampler.
    concentrations = torch.full(tuple(shape), float(concentration), dtype=torch.float64, device="cpu")
    return torch._sample_dirichlet(concentrations, generator).float().to(device)


class Conditioned(nn.Module):
    """Gives a network the preference as m more input features, or m more constant channels of an image."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor, preference: Tensor) -> Tensor:
        """`inputs` is `(n, features, ...)`; `preference` is `(m,)` or `(n, m)`."""
        moved = preference.to(inputs.dtype).to(inputs.device, non_blocking=can_skip_waiting(inputs.device))
        rows = moved.expand(len(inputs), -1)
        planes = rows.reshape(*rows.shape, *[1] * (inputs.ndim - 2)).expand(-1, -1, *inputs.shape[2:])
        return self.network(torch.cat([inputs, planes], 1))
