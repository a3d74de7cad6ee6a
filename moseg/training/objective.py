"""One loss for each output and observer, and the weights that make them one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import core
from moseg.settings import Settings

_REFERENCE = 20.0  # the paper's: so far out that the two ends follow their own observers alone
_DICE_SHARE = 0.5
_SUREST = 60.0  # logits within this need no log-sum-exp, which takes several times as long
_INNER_SAY = 0.05
_HV_FROM, _DRIFT, _MEMORY = 0.3, 0.03, 0.98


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
    shares = odds / all_odds
    overlap = (shares.permute(1, 2, 0, 3) @ targets.permute(0, 2, 3, 1)).sum(0)
    total = shares.sum((1, 3)).T.unsqueeze(2) + targets.sum((0, 3)).T.unsqueeze(1)
    return (losses + _DICE_SHARE * (1 - (2 * overlap + 1) / (total + 1)).mean(0)).clamp(min=0)


class Objective(nn.Module):
    """Weights the losses by the chosen method. Its buffers are part of a checkpoint.

    By default each output starts with its linear weights and then drifts to the hypervolume weights of
    the running mean losses. Many patches hold no disagreement, and there the paper's weights for each
    sample pull all outputs to the middle; this way they stay spread, and keep their order on every scan.

    The outputs at the observers' own ends shape the trunk, since they alone ask it to tell the observers apart.
    The others have little say there; Adam still moves their own layer at full speed.
    """

    def __init__(self, settings: Settings, preferences: Tensor) -> None:
        super().__init__()
        self.drifts = settings.method == "hv" and not settings.per_sample
        # COSMOS's cosine must stay small beside losses of about 0.1; the corners matter most to users.
        self.weighting = core.make_weighting(
            settings.method,
            reference=_REFERENCE,
            preferences=preferences,
            stacked=True,
            lambda_=0.01,
            concentration=0.5,
        )
        self.weights: Tensor
        self.means: Tensor
        self.says: Tensor
        self.register_buffer("weights", F.normalize(preferences, dim=1))
        self.register_buffer("means", torch.zeros_like(preferences))
        purity = preferences.amax(1, keepdim=True)
        self.register_buffer("says", torch.where(purity == purity.max(), 1.0, _INNER_SAY), persistent=False)

    def draw(self, count: int, seed: int) -> Tensor | None:
        """For COSMOS, a new preference for each patch."""
        if not isinstance(self.weighting, core.COSMOS):
            return None
        return self.weighting.draw((count, 1, self.means.shape[1]), torch.Generator().manual_seed(seed))[:, 0]

    def forward(self, losses: Tensor, logits: Tensor) -> Tensor:
        if self.drifts:
            return (losses.mean(0) * self.weights * self.says).sum() / self.says.sum()
        return self.weighting(losses, [logits]) / losses.shape[1]

    def observe(self, means: Tensor, fraction: float) -> None:
        """Take in a step's mean losses, `fraction` of the way through the training."""
        self.means.lerp_(means.expand_as(self.means), 1 - _MEMORY)
        if self.drifts and fraction > _HV_FROM:
            spread = (core.domination_ranks(self.means) == 0).all()
            in_order = (self.means[:, 0].argmin() == self.weights[:, 0].argmax()) & spread
            self.weights.lerp_(self.weighting.weights(self.means), _DRIFT * in_order)
