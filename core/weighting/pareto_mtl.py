"""Pareto multi-task learning (Lin et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from core.weighting.gram import GramWeighting


class ParetoMTL(GramWeighting):
    """Keeps each member's losses nearer in angle to its own preference than to any other member's."""

    _arrived: frozenset[int] = frozenset()  # the members that have once been inside their sector

    def solve(self, losses: Tensor, gram: Tensor, preferences: Tensor) -> Tensor:
        rays = F.normalize(preferences, dim=1)
        weights = []
        for k, own in enumerate(rays):
            directions = (rays - own)[(rays - own) @ losses[k] > 0]
            if len(directions) == 0:
                self._arrived |= {k}
            if k in self._arrived:
                directions = torch.cat([torch.eye(len(own), dtype=own.dtype), directions])
            weights.append(_minimum_norm(directions @ gram[k] @ directions.T) @ directions)
        return torch.stack(weights)


def _minimum_norm(gram: Tensor) -> Tensor:
    """The convex combination of least norm of the vectors with this Gram matrix."""
    from scipy.optimize import nnls

    values, vectors = torch.linalg.eigh(gram / gram.trace().clamp(min=1e-300))
    root = values.clamp(min=1e-12).sqrt()[:, None] * vectors.T
    # The x >= 0 that minimises |root x|^2 + (sum(x) - 1)^2 is a multiple of the answer.
    system = F.pad(root, (0, 0, 0, 1), value=1)
    shares = torch.from_numpy(nnls(system.numpy(), [0] * len(root) + [1])[0])
    return shares / shares.sum()
