"""One loss for each output and observer."""

import torch
from torch import Tensor

from core.app.products import long_product

_DICE_WEIGHT = 0.5
_SUREST = 60.0  # logits within this need no log-sum-exp, which takes several times as long


def observer_losses(logits: Tensor, targets: Tensor, outlined: Tensor, loss: str) -> Tensor:
    """`(n, p, observers)` from logits `(p, n, labels, ...)` and targets `(n, observers, labels, ...)`.

    `outlined (n, observers)` is 1 where the observer outlined the patch, and 0 elsewhere; see `_filled`.
    """
    logits = logits.flatten(3).to(torch.float32, memory_format=torch.contiguous_format).clamp(-_SUREST, _SUREST)
    targets = targets.flatten(3)
    odds = logits.exp()
    all_odds = odds.sum(2, keepdim=True).add_(1)
    matched = long_product(logits.transpose(0, 1).flatten(2), targets.flatten(2).mT)
    losses = all_odds.log().mean(3).transpose(0, 1) - matched / logits.shape[3]
    if loss == "ce+dice":
        # Dice over the whole batch: a patch with an empty mask has none of its own.
        probabilities = odds / all_odds
        overlap = long_product(probabilities.permute(1, 2, 0, 3), targets.permute(0, 2, 3, 1)).sum(0)
        total = probabilities.sum(3).permute(2, 0, 1) @ outlined + targets.sum((0, 3)).T.unsqueeze(1)
        losses = losses + _DICE_WEIGHT * (1 - (2 * overlap + 1) / (total + 1)).mean(0)
    return _filled(losses.clamp(min=0), outlined.unsqueeze(1))


def _filled(losses: Tensor, outlined: Tensor) -> Tensor:
    """A missing outline gets the mean loss of its observer's other patches, so every method sees a full table.

    An observer with no patch in the batch gets the others' mean, which teaches nothing.
    """
    counts = outlined.sum(0)
    sums = (losses * outlined).sum(0)
    others = (sums.sum(1, keepdim=True) / counts.sum()).detach()
    means = torch.where(counts > 0, sums / counts.clamp(min=1), others)
    return torch.where(outlined > 0, losses, means)
