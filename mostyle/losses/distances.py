"""How far a layer's moments are from a painting's. A style distance is one class and one row of `STYLE_DISTANCES`."""

from typing import Protocol

import torch
from torch import Tensor


class StyleDistance(Protocol):
    def __init__(self, mean: Tensor, gram: Tensor) -> None:
        """Take the painting's mean features `(1, c)` and mean products `(1, c, c)`."""

    def __call__(self, mean: Tensor, gram: Tensor) -> Tensor:
        """The squared errors `(n,)` of n images, on any scale."""


class Gram:
    """The squared difference of Gram matrices (Gatys et al., 2016). It carries the large shapes."""

    def __init__(self, mean: Tensor, gram: Tensor) -> None:
        self.gram = gram

    def __call__(self, mean: Tensor, gram: Tensor) -> Tensor:
        return (gram - self.gram).square().sum((1, 2))


class Wasserstein:
    """The 2-Wasserstein distance between Gaussians, to second order about the painting's.

    It also counts the directions in which the painting hardly varies, which keeps foreign colours out.
    """

    def __init__(self, mean: Tensor, gram: Tensor) -> None:
        self.mean, self.covariance = mean, _covariance(mean, gram)
        variances, basis = (part.to(gram.device) for part in torch.linalg.eigh(self.covariance[0].cpu()))
        # The second floor is for a painting of one colour, which varies in no direction.
        variances = variances.clamp(min=0) + 0.01 * variances.mean().clamp(min=0) + 1e-3 * gram[0].diagonal().mean()
        self.basis, self.stiffness = basis, 0.5 / (variances[:, None] + variances)

    def __call__(self, mean: Tensor, gram: Tensor) -> Tensor:
        difference = self.basis.T @ (_covariance(mean, gram) - self.covariance) @ self.basis
        return (mean - self.mean).square().sum(1) + (difference.square() * self.stiffness).sum((1, 2))


def _covariance(mean: Tensor, gram: Tensor) -> Tensor:
    return gram - mean.unsqueeze(2) * mean.unsqueeze(1)


# Each distance's share of the squared style distance at relu1_1 ... relu5_1.
STYLE_DISTANCES: dict[type[StyleDistance], tuple[float, ...]] = {
    Gram: (0.16, 0.16, 0.16, 0.16, 0.16),
    Wasserstein: (0.11, 0.06, 0.03, 0, 0),
}
