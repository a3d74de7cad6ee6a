"""The detail that paintings have beyond what a smaller copy shows, looked up patch by patch.

This is example-based super-resolution (Freeman et al., 2002; for style, Texler et al., 2020).
"""

from collections.abc import Sequence
from itertools import product
from math import hypot

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import OPAQUE, enlarge, luminance, size_of
from mostyle.printing.index import Index

PATCH = 12  # pixels of the enlarged image
STRIDE = PATCH // 2  # with more overlap, the patches' marks average away
_EXAMPLES = 49152  # patches of the paintings that are searched
_SEEN_WAVES = 6  # half-waves across a patch that an enlargement by 2 still shows
_KEPT_WAVES = 3  # those that stay the image's own
_REDRAWN = 0.45  # how far the rest become the painting's. Less keeps the pixels' staircases; more loses small things.
_FAINT = 0.01  # a contrast below which a patch's shape hardly counts, so that bare paper matches bare paper
# Their weights in the search, beside 1 for the shape
_TONE = 0.5
_CONTRAST = 0.3
_MOST_GAIN = 2.0  # of a patch's marks; more would turn a painting's JPEG noise into grit


class Marks:
    """For one step of enlargement by `ratio`.

    Args:
        paintings: pieces `(n, 4, h, w)` of each, with their opacity, at the scale that the step should reach.
    """

    def __init__(self, paintings: Sequence[Tensor], ratio: float) -> None:
        like = paintings[0]
        self._shape_waves = _waves(_SEEN_WAVES)[:, 1:].to(like) / PATCH
        kept = _waves(_KEPT_WAVES)
        self._redrawing = _REDRAWN * (torch.eye(PATCH**2) - kept @ kept.T).to(like)
        window = torch.hann_window(2 * PATCH, device=like.device)[1::2]
        self._window = window.outer(window).flatten()

        examples = torch.cat([_examples(pieces, ratio, _EXAMPLES // len(paintings)) for pieces in paintings])
        smooth, lacking = examples.unbind(1)
        keys, self._contrasts = self._described(smooth)
        self._index = Index(keys)
        self._details = lacking + smooth @ self._redrawing

    def detail(self, smooth: Tensor) -> Tensor:
        """The light and dark that an enlarged image `(1, 3, h, w)` lacks. It is whole from `STRIDE` pixels inside."""
        patches = F.unfold(luminance(smooth), PATCH, stride=STRIDE)[0].T
        queries, contrasts = self._described(patches)
        chosen = self._index.nearest(queries)
        gains = (contrasts / self._contrasts[chosen]).clamp(max=_MOST_GAIN)
        details = (self._details[chosen] * gains - patches @ self._redrawing) * self._window
        return F.fold(details.T[None], size_of(smooth), PATCH, stride=STRIDE)

    def _described(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """What is searched by, and each patch's contrast."""
        shapes = patches @ self._shape_waves
        contrasts = shapes.norm(dim=1, keepdim=True) + _FAINT
        tones = patches.mean(1, keepdim=True)
        return torch.cat([shapes / contrasts, _TONE * tones, _CONTRAST * contrasts.log()], 1), contrasts


def _waves(limit: int) -> Tensor:
    """A patch's cosine basis `(pixels, n)` below a frequency. The first is the mean."""
    waves = F.normalize((torch.pi * torch.arange(limit)[:, None] * (torch.arange(PATCH) + 0.5) / PATCH).cos())
    orders = [(down, across) for down, across in product(range(limit), repeat=2) if hypot(down, across) < limit]
    return torch.stack([waves[down].outer(waves[across]).flatten() for down, across in orders], 1)


def _examples(pieces: Tensor, ratio: float, count: int) -> Tensor:
    """`(count, 2, pixels)`: opaque patches as an enlargement would show them, and what each then lacks."""
    light = luminance(pieces[:, :3])
    height, width = size_of(light)
    small = F.interpolate(light, (round(height / ratio), round(width / ratio)), mode="bicubic", antialias=True)
    smooth = enlarge(small, (height, width))
    patches = torch.cat([smooth, light - smooth], 1).unfold(2, PATCH, 1).unfold(3, PATCH, 1)

    opacity = F.avg_pool2d(F.avg_pool2d(pieces[:, 3], (PATCH, 1), 1), (1, PATCH), 1)
    opaque = (opacity >= OPAQUE * opacity.max()).nonzero()
    drawn = torch.randint(len(opaque), (count // 4,), generator=torch.Generator().manual_seed(0))
    piece, top, left = opaque[drawn].T
    chosen = patches[piece, :, top, left]
    return torch.cat([chosen, chosen.flip(2), chosen.mT, chosen.mT.flip(2)]).flatten(2)
