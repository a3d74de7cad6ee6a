"""Where the painting of an adjusted image starts from."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import Size, blur, enlarge, fitted, shrink, size_of, stretch
from mostyle.engine.pyramid import Local, Pyramid

# Long sides at which a mask is blurred: to lose its outline, and to find the band in which the seam is painted
_FEATHERED_AT = 48
_BAND_AT = 28
_BAND_GAIN = 12  # a place is wholly repainted once it has a tenth of either side
_FORGOTTEN = 0.6  # how far a variation goes back to the tinted photo before it is painted anew
_SHAKEN = 0.12  # the deviation of the blotches from which the strongest variation's new marks grow
_BLOTCH = 5  # their size in pixels


@dataclass(frozen=True)
class Patchwork:
    """One image, with each place's strength, and which painting paints it."""

    image: Tensor  # (1, 3, h, w)
    strengths: Tensor  # (1, 1, h, w)
    territories: Tensor  # (styles, 1, h, w)
    seams: Tensor  # (1, 1, h, w): where it has been joined, and is still to be painted through

    @staticmethod
    def of(pyramid: Pyramid, image: Tensor, mix: Tensor, strength: float) -> "Patchwork":
        nowhere = torch.zeros_like(image[:, :1])
        own = pyramid.territories(mix, pyramid.size)
        territories = torch.cat([nowhere + own.get(style, 0) for style in range(len(mix))])
        return Patchwork(image, strength + pyramid.offsets(pyramid.size), territories, nowhere)

    def joined(self, inside: "Patchwork", mask: Tensor) -> "Patchwork":
        """With the other where the mask is 1."""
        soft = _blurred(mask, _FEATHERED_AT)
        wide = _blurred(mask, _BAND_AT)
        seam = (_BAND_GAIN * wide * (1 - wide)).clamp(0, 1)
        return Patchwork(
            self.image.lerp(inside.image, soft),
            self.strengths.lerp(inside.strengths, soft),
            self.territories.lerp(inside.territories, soft),
            seam.maximum(self.seams * (1 - soft)),
        )

    @property
    def mix(self) -> Tensor:
        return F.normalize(self.territories.mean((1, 2, 3)), p=1, dim=0).cpu()

    def local(self, strength: float) -> Local:
        """As the offsets from an image of this strength."""
        return Local(self.strengths - strength, self.territories)


def _blurred(mask: Tensor, long_side: int) -> Tensor:
    return stretch(blur(shrink(mask, fitted(size_of(mask), long_side))), size_of(mask))


def variations_of(pyramid: Pyramid, image: Tensor, mix: Tensor, strength: float, size: Size) -> Tensor:
    """The settings' p starts at a small size. They have the image's large shapes, and each its own blotches."""
    strengths = (strength + pyramid.offsets(size)).clamp(0, 1)
    small = shrink(image, size)
    tinted = pyramid.tinted(mix, size)
    start = small.lerp(tinted, _FORGOTTEN) + _FORGOTTEN * _blurred(small - tinted, max(size) // 8)
    random = torch.Generator().manual_seed(pyramid.settings.seed)
    blotches = torch.randn(pyramid.settings.p, 1, *fitted(size, max(size) // _BLOTCH), generator=random).to(image)
    blotches = enlarge(blotches, size) * (1 - pyramid.faces(size))
    return (start + _SHAKEN * strengths * blotches).clamp(0, 1)
