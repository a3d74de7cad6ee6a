"""The weights that make the outputs' losses one objective."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import core
from core.app.errors import InputError
from moseg.settings import Settings

_REFERENCE = 20.0  # the paper's: so far out that the two ends follow their own observers alone
_INNER_INFLUENCE = 0.05  # on the trunk, beside 1 for an observer's own output
_HV_FROM = 0.3  # of the training: by then the outputs have parted, and their mean losses form a front
_DRIFT = 0.03  # of the way to the hypervolume's weights in a step; faster, the outputs would swing
_MEMORY = 0.98  # of the running mean losses: about fifty steps
_COSMOS_LAMBDA = 0.01  # the cosine must stay small beside losses of about 0.1
_COSMOS_CONCENTRATION = 0.5  # the corners matter most to users

DIVERGED = "The losses became NaN. Look for extreme values in the scans, or try another --seed."


class Objective(nn.Module):
    """Weights the losses by the chosen method. Its buffers are part of a checkpoint.

    By default each output starts with its linear weights and then drifts to the hypervolume weights of
    the running mean losses. Many patches hold no disagreement, and there the paper's weights for each
    sample pull all outputs to the middle; this way they stay spread, and keep their order on every scan.

    The outputs at the observers' own ends shape the trunk, since they alone ask it to tell the observers apart.
    They do not drift, so each stays its observer's way.
    The others have little influence there; Adam still moves their own layer at full speed.
    """

    def __init__(self, settings: Settings, preferences: Tensor) -> None:
        super().__init__()
        self.drifts = settings.method == "hv" and not settings.per_sample
        self.weighting = core.make_weighting(
            settings.method,
            reference=_REFERENCE,
            preferences=preferences,
            stacked=True,
            lambda_=_COSMOS_LAMBDA,
            concentration=_COSMOS_CONCENTRATION,
            keep_order=False,
        )
        self.weights: Tensor
        self.means: Tensor
        self.influence: Tensor
        self.is_mixture: Tensor
        self.register_buffer("weights", F.normalize(preferences, dim=1))
        self.register_buffer("means", torch.zeros_like(preferences))
        purity = preferences.amax(1, keepdim=True)
        self.register_buffer("influence", torch.where(purity == purity.max(), 1.0, _INNER_INFLUENCE), persistent=False)
        self.register_buffer("is_mixture", purity < purity.max(), persistent=False)

    def draw(self, count: int, seed: int) -> Tensor | None:
        """For COSMOS, a new preference for each patch."""
        if not isinstance(self.weighting, core.COSMOS):
            return None
        return self.weighting.draw((count, self.means.shape[1]), torch.Generator().manual_seed(seed))

    def forward(self, losses: Tensor, logits: Tensor) -> Tensor:
        if self.drifts:
            return (losses.mean(0) * self.weights * self.influence).sum() / self.influence.sum()
        try:
            return self.weighting(_finite(losses), [logits]) / losses.shape[1]
        except ValueError as error:  # Pareto MTL and EPO look at the gradients
            raise InputError(DIVERGED) from error

    def observe(self, sums: Tensor, counts: Tensor, fraction: float) -> None:
        """Take in a step's losses, summed over each observer's `counts` patches, `fraction` through the training."""
        means = (_finite(sums) / counts.clamp(min=1e-6)).expand_as(self.means)
        self.means.lerp_(means, (1 - _MEMORY) * (counts > 0))
        if self.drifts and fraction > _HV_FROM:
            spread = (core.domination_ranks(self.means) == 0).all()
            in_order = (self.means[:, 0].argmin() == self.weights[:, 0].argmax()) & spread
            self.weights.lerp_(self.weighting.weights(self.means), _DRIFT * (in_order & self.is_mixture))


def _finite(losses: Tensor) -> Tensor:
    """core would stop at a NaN with an assertion on the GPU, after which this process could not use it again.

    The gradients stay NaN, so the next validation ends the run.
    """
    return losses.nan_to_num(nan=0, posinf=0, neginf=0)
