"""One loss for each output and observer."""

import torch
from torch import Tensor

_DICE_WEIGHT = 0.5
_SUREST = 60.0  # logits within this need no log-sum-exp, which takes several times as long


def observer_losses(logits: Tensor, targets: Tensor, loss: str) -> Tensor:
    """`(n, p, observers)` from logits `(p, n, labels, ...)` and targets `(n, observers, labels, ...)`."""
    logits = logits.flatten(3).to(torch.float32, memory_format=torch.contiguous_format).clamp(-_SUREST, _SUREST)
    targets, odds = targets.flatten(3), logits.exp()
    all_odds = odds.sum(2, keepdim=True).add_(1)
    matched = logits.transpose(0, 1).flatten(2) @ targets.flatten(2).mT
    losses = all_odds.log().mean(3).transpose(0, 1) - matched / logits.shape[3]
    if loss == "ce":
        return losses.clamp(min=0)
    # Dice over the whole batch: a patch with an empty mask has none of its own.
    probabilities = odds / all_odds
    overlap = (probabilities.permute(1, 2, 0, 3) @ targets.permute(0, 2, 3, 1)).sum(0)
    total = probabilities.sum((1, 3)).T.unsqueeze(2) + targets.sum((0, 3)).T.unsqueeze(1)
    return (losses + _DICE_WEIGHT * (1 - (2 * overlap + 1) / (total + 1)).mean(0)).clamp(min=0)
