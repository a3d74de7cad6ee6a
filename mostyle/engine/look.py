"""What keeps the images clean, beyond what the distances ask for."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import blur, shrink, size_of, stretch

_CRISP = 0.5  # how much of a step's pixel-scale light and dark gets through
_BAND = 0.02  # the width of a frame, as a share of the long side
_ROUGH = 0.006  # the photo's roughness at which a place counts as half smooth
_WASH = 28  # the long side of the grid on which colour changes count as a wash, not as marks
_LEADER = 0.8  # the strength of the image whose marks the lighter ones borrow


def tidy_step(step: Tensor, grey: bool) -> Tensor:
    """Soften a step's pixel-scale part, which is hatching in light and dark, and rainbow speckle in hue.

    The outermost pixels follow their neighbours. Left free, they answer the network's zero padding with a frame.
    """
    light = step.mean(1, keepdim=True)
    step = blur(light.expand_as(step) if grey else step).add_(light - blur(light), alpha=_CRISP)
    _unframe(step)
    return F.pad(step[..., 1:-1, 1:-1], [1] * 4, mode="replicate")


def _unframe(step: Tensor) -> None:
    """Take out changes that run along an edge of the picture. The paintings' own canvas edges would gather there."""
    band = round(_BAND * max(size_of(step)))
    if not 0 < 4 * band <= min(size_of(step)):
        return
    for turned in (step, step.mT):
        for outer, inner in ((slice(band), slice(band, 2 * band)), (slice(-band, None), slice(-2 * band, -band))):
            excess = turned[..., outer] - turned[..., inner].mean(3, keepdim=True)
            lengthwise = shrink(excess, (max(1, excess.shape[2] // (3 * band)), band))
            turned[..., outer] -= stretch(lengthwise, size_of(excess))


class Calm:
    """Keeps the photo's smooth places, such as sky and skin, from turning mottled in the light images.

    Mottle is the cheapest way to a painting's statistics. Here such places are drawn to a wash of colour
    plus a faint copy of a stronger image's marks, so that what shows is real strokes, fading in along the set.
    """

    def __init__(self, photo: Tensor, mixes: Tensor, strengths: Tensor) -> None:
        rough = blur(blur(blur((photo - blur(photo)).abs().mean(1, keepdim=True))))
        self.photo, self.smooth = photo, 1 / (1 + (rough / _ROUGH).square())
        height, width = (max(1, side * _WASH // max(size_of(photo))) for side in size_of(photo))
        self.grid = height, width
        self.total = self._wash(self.smooth) + 1e-4

        cost = (
            4 * (mixes[:, None] - mixes).abs().sum(2)
            + (strengths - _LEADER).abs()
            + 100 * (strengths <= strengths[:, None])
        )
        found, leaders = cost.min(1)
        shares = (0.08 + 0.8 * strengths / strengths[leaders].clamp(min=1e-3)).clamp(max=1) * (found < 100)
        rates = (0.36 - 0.58 * strengths).clamp(0, 0.2)
        self.members = [
            one
            for one in zip(range(len(rates)), leaders.tolist(), shares.tolist(), rates.tolist(), strict=True)
            if one[3]
        ]

    def _wash(self, maps: Tensor) -> Tensor:
        return stretch(blur(shrink(maps, self.grid)), size_of(maps))

    def apply(self, images: Tensor) -> None:
        def marks(k: int) -> Tensor:
            change = images[k : k + 1] - self.photo
            return change.sub_(self._wash(self.smooth * change).div_(self.total))

        borrowed = {leader: marks(leader) for leader in {leader for _, leader, share, _ in self.members if share}}
        for k, leader, share, rate in self.members:
            excess = marks(k).sub_(borrowed.get(leader, torch.zeros(())), alpha=share)
            images[k : k + 1].addcmul_(excess, self.smooth, value=-rate)
