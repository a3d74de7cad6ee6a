"""Pareto multi-task learning (Lin et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.weighting.gram import GramWeighting

_LEAST_EIGENVALUE = 1e-12  # of the trace: parallel gradients still get one answer


class ParetoMTL(GramWeighting):
    """Keeps each member's losses nearer in angle to its own preference than to any other member's.

    A member first heads for its sector, and then descends within it. It stops anywhere on the front in there, so the
    outer members do not reach the ends. A preference is a ray among the losses: a large entry means a large loss.
    """

    def __init__(self, preferences: Tensor | None = None, stacked: bool = False) -> None:
        super().__init__(preferences, stacked)
        self.arrived: set[int] = set()  # the members that have once been inside their sector

    def solve(self, losses: Tensor, gram: Tensor, preferences: Tensor) -> Tensor:
        if self.preferences is None:  # the paper's rays lie at even angles
            preferences = (torch.pi / 2 * preferences).sin()
        rays = F.normalize(preferences, dim=1)
        weights = []
        for k, own in enumerate(rays):
            directions = (rays - own)[(rays - own) @ losses[k] > 0]
            if len(directions) == 0:
                self.arrived.add(k)
            if k in self.arrived:
                directions = torch.cat([torch.eye(len(own)).to(own), directions])
            weights.append(_minimum_norm(directions @ gram[k] @ directions.T) @ directions)
        # As in the authors' networks. A constraint between two near rays is short, and would all but stop its member.
        return F.normalize(torch.stack(weights), p=1, dim=1)

    def get_extra_state(self) -> Tensor:
        """The last weights, and then a column that is 1 for a member who has arrived."""
        weights = super().get_extra_state()
        arrived = weights.new_tensor([k in self.arrived for k in range(len(weights))])
        return torch.column_stack([weights, arrived])

    def set_extra_state(self, state: Tensor) -> None:
        super().set_extra_state(state[:, :-1])
        self.arrived = set(state[:, -1].nonzero().flatten().tolist())


def _minimum_norm(gram: Tensor) -> Tensor:
    """The convex combination of least norm of the vectors with this Gram matrix."""
    from scipy.optimize import nnls

    values, vectors = torch.linalg.eigh(gram / gram.trace().clamp(min=torch.finfo(gram.dtype).tiny))
    root = values.clamp(min=_LEAST_EIGENVALUE).sqrt()[:, None] * vectors.T
    # The x >= 0 that minimises |root x|^2 + (sum(x) - 1)^2 is a multiple of the answer.
    system = F.pad(root, (0, 0, 0, 1), value=1)
    multiple = torch.from_numpy(nnls(system.numpy(), [0] * len(root) + [1])[0])
    return multiple / multiple.sum()
