"""Exact Pareto optimal search (Mahapatra and Rajan, 2020)."""

import torch
from torch import Tensor

from core.geometry.checks import require
from core.weighting.gram import GramWeighting

_BALANCED = 1e-4  # the divergence from equal weighted losses under which a member only descends
_LEAST_PREFERENCE = 1e-3  # no losses are in balance under a preference of 0
_TINY = torch.finfo(torch.float64).tiny


class EPO(GramWeighting):
    """Steers each member to the Pareto point where its losses times its preference are all equal."""

    def solve(self, losses: Tensor, gram: Tensor, preferences: Tensor) -> Tensor:
        from scipy.optimize import LinearConstraint, milp

        require(losses >= 0, "expected losses of at least 0: EPO balances their ratios")
        p, m = losses.shape
        r = preferences.clamp(min=_LEAST_PREFERENCE)  # r, h and c are the paper's names
        weighted = (r * losses).clamp(min=_TINY)
        h = weighted / weighted.sum(1, keepdim=True)
        divergence = (h * (m * h).log()).sum(1, keepdim=True)
        c = gram / gram.amax((1, 2), keepdim=True).clamp(min=_TINY)  # the solver's tolerances are absolute
        ca = (c @ (r * ((m * h).log() - divergence)).unsqueeze(-1)).squeeze(-1)

        balancing = divergence > _BALANCED
        most = ca.amax(1, keepdim=True)
        floors = ca.where(ca <= 0, -torch.inf).where(weighted < weighted.amax(1, keepdim=True), 0)
        floors = floors.where(balancing & (most > 0), 0)
        ones = torch.ones_like(most)
        rows = torch.cat([c, ca.unsqueeze(1), torch.ones_like(ca).unsqueeze(1)], 1)
        lower = torch.cat([floors, most.clamp(max=0).where(~balancing, -torch.inf), ones], 1)
        upper = torch.cat([torch.full_like(rows[:, 1:, 0], torch.inf), ones], 1)
        gains = ca.where(balancing, c.sum(1))
        gains = gains / gains.abs().amax(1, keepdim=True).clamp(min=_TINY)

        def best(members: slice) -> Tensor | None:
            limits = LinearConstraint(
                torch.block_diag(*rows[members]).numpy(), lower[members].flatten(), upper[members].flatten()
            )
            found = milp(-gains[members].flatten().numpy(), constraints=limits).x
            return None if found is None else torch.from_numpy(found).view(-1, m).clamp(min=0)

        # The solver's start-up is most of its time, so the p programmes go in as one. A member whose own
        # programme has no solution follows its preference for this step.
        if (together := best(slice(None))) is not None:
            return together
        alone = [best(slice(k, k + 1)) for k in range(p)]
        return torch.cat([preferences[k : k + 1] if found is None else found for k, found in enumerate(alone)])
