"""Each image's loss weights, from round to round: for the photo, then for each painting.

Everything here is a few numbers, and stays on the CPU.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

import core
from core.geometry.ranks import as_front
from mostyle.engine.roles import by_mix
from mostyle.engine.tuning import Tuning
from mostyle.settings import Settings

_LEAST_WEIGHT = 0.02  # beside a largest weight of about 1: no objective is ever dropped
_BLEND_REFERENCE = 1.2  # a little beyond the photo's distance from any painting
_LEAST_ROOM = 0.15  # between the best image and the reference; an image that has gained nothing must not give up
_HOLDING_GAIN = 2.0  # a weight's logarithm moves by this times its distance's miss; with more, light images swing
_FARTHER_WHEN_SMALL = 0.1  # as in a set, whose strong images measure farther from the photo at the smaller sizes
_MOST_HELD = 2.0  # the photo's weight over the paintings'. Small sizes cannot get as near as a light image aims.


class Spreading:
    """Spreads the images that share a mix of paintings along the trade-off between the photo and that mix."""

    def __init__(self, settings: Settings, tuning: Tuning, mixes: Tensor) -> None:
        self.settings = settings
        self.tuning = tuning
        self.mixes = mixes
        self.groups = by_mix(mixes)
        # With several paintings the first image stays near the photo. Among three or more of its mix it does anyway.
        self.near_photo = [0] if len(self.groups) > 1 and len(self.groups[0]) < 3 else []
        if self.near_photo:
            self.groups = [group for group in ([0], self.groups[0][1:], *self.groups[1:]) if group]

    def first_weights(self) -> Tensor:
        """For the hypervolume all images start alike, and it parts them."""
        pairs = torch.full((len(self.mixes), 2), 0.5)
        if self.settings.method != "hv":
            for group in self.groups:
                pairs[group] = self._preferences(group)
        return self._joined(pairs, self.mixes)

    def next_weights(self, weights: Tensor, distances: Tensor, done: int) -> Tensor:
        """After `done` rounds."""
        points = torch.stack([distances[:, 0], (distances[:, 1:] * self.mixes).sum(1)], 1)
        pairs = torch.empty_like(points)
        for group in self.groups:
            # Half-made images are measured roughly. One that looked dominated would get the weights of a front of its
            # own, and would change places with its neighbours again and again.
            pairs[group] = self._pair_weights(group, as_front(points[group]))
        wanted = self._joined(pairs, self._blends(distances[:, 1:]))
        drift = self.tuning.drift / (1 + done / self.tuning.settling)
        return weights.lerp(wanted, drift)

    def _pair_weights(self, group: list[int], points: Tensor) -> Tensor:
        """The method's weights for the photo and the mix."""
        tuning = self.tuning
        reference = torch.tensor([tuning.farthest, tuning.least_styled])
        if len(group) == 1:
            reference[0] *= tuning.near_photo if group == self.near_photo else tuning.lone
        if self.settings.method == "hv":
            # core keeps its reference beyond the losses by a tenth of their size, so that size is taken out.
            best = torch.tensor([0, points[:, 1].min()])
            points = points - best
            reference = (reference - best).clamp(min=_LEAST_ROOM)
        weighting = core.make_weighting(
            self.settings.method,
            reference=reference,
            preferences=self._preferences(group),
            lambda_=tuning.cosmos_lambda,
        )
        return F.normalize(F.normalize(weighting.weights(points)).clamp(min=_LEAST_WEIGHT), p=1)

    def _preferences(self, group: list[int]) -> Tensor:
        """For the methods that need them: even steps in the style's part of the weight."""
        lightest = self.tuning.lightest
        strongest = self.tuning.strongest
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


def holding_weights(weights: Tensor, distances: Tensor, aims: Tensor, is_last_size: bool) -> Tensor:
    """Weights that hold each image at a given distance from the photo, where its place was chosen beforehand."""
    if not is_last_size:
        aims = aims * (1 + _FARTHER_WHEN_SMALL * aims)
    styles = weights[:, 1:]
    content = weights[:, :1] * (_HOLDING_GAIN * (distances[:, :1] - aims[:, :1])).exp()
    return F.normalize(torch.cat([content.minimum(_MOST_HELD * styles.sum(1, keepdim=True)), styles], 1), p=1)
