"""Each image's loss weights, from round to round: for the photo, then for each painting.

Everything here is a few numbers, and stays on the CPU.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

import core
from mostyle.engine.roles import by_mix
from mostyle.engine.tuning import Tuning
from mostyle.settings import Settings

_LEAST_WEIGHT = 0.02  # beside a largest weight of about 1: no objective is ever dropped
_BLEND_REFERENCE = 1.2  # a little beyond the photo's distance from any painting
_HOLDING_GAIN = 2.0  # the logarithm of a weight moves by this times its distance's relative miss
_LEAST_GAIN = 0.1
_SMALLEST_AIM = 0.2


class Spreading:
    """Spreads the images that share a mix of paintings along the trade-off between the photo and that mix."""

    def __init__(self, settings: Settings, tuning: Tuning, mixes: Tensor) -> None:
        self.settings = settings
        self.tuning = tuning
        self.mixes = mixes
        p, styles = mixes.shape
        self.near_photo = [0] if styles > 1 and p > 1 and not settings.styles_only else []
        groups = [[image for image in group if image not in self.near_photo] for group in by_mix(mixes)]
        self.groups = [group for group in [self.near_photo, *groups] if group]

    def first_weights(self) -> Tensor:
        """For the hypervolume all images start alike, and it parts them."""
        pairs = torch.full((len(self.mixes), 2), 0.5)
        if self.settings.method != "hv":
            for group in self.groups:
                pairs[group] = self._preferences(group)
        return self._joined(pairs, self.mixes)

    def next_weights(self, weights: Tensor, distances: Tensor) -> Tensor:
        points = torch.stack([distances[:, 0], (distances[:, 1:] * self.mixes).sum(1)], 1)
        pairs = torch.empty_like(points)
        for group in self.groups:
            pairs[group] = self._pair_weights(group, _as_front(points[group]))
        wanted = self._joined(pairs, self._blends(distances[:, 1:]))
        return weights.lerp(wanted, self.tuning.drift)

    def _pair_weights(self, group: list[int], points: Tensor) -> Tensor:
        """The method's weights for the photo and the mix."""
        tuning = self.tuning
        farthest = tuning.farthest * (tuning.near_photo if group == self.near_photo else 1)
        best = points[:, 1].min().item()
        least_styled = tuning.lightness * max(1 - best, _LEAST_GAIN)
        if self.settings.method == "hv":
            points = points - torch.tensor([0, best])  # core keeps its reference beyond a tenth of the losses' size
        weighting = core.make_weighting(
            self.settings.method,
            reference=[farthest, least_styled],
            preferences=self._preferences(group),
            lambda_=tuning.cosmos_lambda,
        )
        return F.normalize(F.normalize(weighting.weights(points)).clamp(min=_LEAST_WEIGHT), p=1)

    def _preferences(self, group: list[int]) -> Tensor:
        """For the methods that need them: even steps in the style's part of the weight."""
        lightest, strongest = self.tuning.lightest, self.tuning.strongest
        if group == self.near_photo:
            style = torch.tensor([lightest])
        elif len(group) == 1:
            style = torch.tensor([(lightest + 2 * strongest) / 3])
        else:
            style = torch.linspace(lightest, strongest, len(group))
        return torch.stack([1 - style, style], 1)

    def _blends(self, distances: Tensor) -> Tensor:
        """Under fixed parts a blend slides to its easiest painting. Its own hypervolume favours the farthest."""
        if self.settings.method != "hv" or distances.shape[1] == 1:
            return self.mixes
        return F.normalize(self.mixes * core.hv_weights(distances[:, None], _BLEND_REFERENCE)[:, 0], p=1)

    def _joined(self, pairs: Tensor, blends: Tensor) -> Tensor:
        if self.settings.styles_only:
            return F.pad(blends, (1, 0))
        return torch.cat([pairs[:, :1], pairs[:, 1:] * blends], 1)


def _as_front(points: Tensor) -> Tensor:
    """Distances from the photo rising, and from the paintings falling.

    Half-made images are measured roughly. One that looked dominated would get the weights of a front of its own,
    and would change places with its neighbours again and again.
    """
    return torch.stack([points[:, 0].sort().values, points[:, 1].sort(descending=True).values], 1)


def holding_weights(weights: Tensor, distances: Tensor, aims: Tensor) -> Tensor:
    """Weights that hold each image at given distances, for a set whose places were chosen beforehand."""
    misses = (distances - aims) / aims.clamp(min=_SMALLEST_AIM)
    return F.normalize(weights * (_HOLDING_GAIN * misses).clamp(-1, 1).exp(), p=1)
