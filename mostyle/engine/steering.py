"""The loss weights of each image, from step to step."""

import torch
import torch.nn.functional as F
from torch import Tensor

import core
from mostyle.settings import Settings

# The reference. What people expect of style transfer lies near 1, and the photo's style distance is 1.
WORST_CONTENT = 1.5
_DRIFT = 0.07
_LEAST_STYLE = 0.45  # beside a content weight of 1; with less, the lightest image is the photo again


class Steering:
    """Moves each image's weights towards those of the chosen method, within its role.

    Args:
        preferences: `(p, 1 + styles)`; where one is 0, that image never takes that objective.
        ends: `(n, 1 + styles)` distances of finished images that the set should keep clear of.
    """

    def __init__(self, settings: Settings, preferences: Tensor, ends: Tensor) -> None:
        self.first = int(settings.styles_only)  # the first objective that counts
        self.preferences, self.ends, self.by_volume = preferences, ends, settings.method == "hv"
        reference = preferences.new_tensor([WORST_CONTENT] + [1.0] * (preferences.shape[1] - 1))
        shares = F.normalize(preferences, p=1)[:, self.first :]
        self.weighting = core.make_weighting(
            settings.method, reference=reference[self.first :], preferences=shares, lambda_=0.05
        )

    def __call__(self, weights: Tensor, distances: Tensor) -> Tensor:
        p = len(weights)
        if p + len(self.ends) == 1:
            return weights
        points = (torch.cat([distances, self.ends]) if self.by_volume else distances)[:, self.first :]
        wanted = F.pad(self.weighting.weights(points)[:p], (self.first, 0)).clamp(min=0)
        mixes = F.normalize(self.preferences[:, 1:], p=1)
        if self.first:
            wanted = F.normalize(wanted * (self.preferences > 0), p=1).lerp(F.normalize(self.preferences, p=1), 0.5)
        else:  # the method sets the strength; left to set the mix too, it gives up a style that is hard to reach
            style = (wanted[:, 1:] * (mixes > 0)).sum(1, keepdim=True).maximum(_LEAST_STYLE * wanted[:, :1])
            wanted = F.normalize(torch.cat([wanted[:, :1], style], 1))
            # Under fixed shares a blend slides to its easiest style, so the one it is farthest from counts more.
            shares = F.normalize(mixes * (distances[:, 1:].square() + 1e-6), p=1) if self.by_volume else mixes
            wanted = torch.cat([wanted[:, :1], wanted[:, 1:] * shares], 1)
        if not self.by_volume:
            return wanted
        # The weights of an image that is dominated, or out of its place in a ramp, would swap roles halfway.
        same_mix = (mixes[:, None] - mixes).abs().sum(2) < 1e-4
        content = self.preferences[:, 0]
        swapped = same_mix & ((content[:, None] - content) * (distances[:, :1] - distances[:, 0]) > 0)
        settled = (core.domination_ranks(points)[:p] == 0) & ~swapped.any(1)
        drifted = weights.lerp(wanted, _DRIFT * settled.unsqueeze(1))
        if not len(self.ends):
            return drifted
        styles = drifted[:, 1:].sum(1, keepdim=True) * self._evenly_spaced(weights, distances)
        return torch.cat([drifted[:, :1], styles], 1)

    def _evenly_spaced(self, weights: Tensor, distances: Tensor) -> Tensor:
        """Style shares that hold each image at its place between the ends, however much harder one style pulls."""
        first, last = self.ends[:, 1:]
        places = torch.arange(1, len(weights) + 1, device=weights.device).unsqueeze(1) / (len(weights) + 1)
        behind = (distances[:, 1:] - first.lerp(last, places)) / (first - last).abs().clamp(min=0.2)
        return F.normalize(weights[:, 1:] * (1.5 * behind).clamp(-0.7, 0.7).exp(), p=1)
