"""Any part of a print, from the chosen image, in steps of at most a doubling.

Each step adds light and dark: the photo's own where the image is still the photo, and the paintings' marks elsewhere.
"""

from dataclasses import dataclass
from itertools import product
from math import ceil, log, log2

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import Size, blur, filled, fitted, luminance, shrink, size_of
from mostyle.printing.boxes import Box, Source, enlarged, held
from mostyle.printing.marks import PATCH, STRIDE, Marks

_SHARP_PART = 0.85  # of a painting's own size; at its full size a file is soft, and shows its compression
# A large painting's marks come from pieces of this side, so many each way
_PIECE = 192
_PIECES = 7
_PHOTO_LIKE = (0.9, 0.98)  # the correlations with the photo's fine detail between which a place turns into the photo
_MOST_PHOTO_GAIN = 1.2
_FLAT = 2e-4  # a variance of light below which a place has no edge to speak of
_COLOUR_REACH = 3  # pixels from which it is judged how colour goes with light
_NEARLY_DOUBLE = 0.1  # in doublings: so little more than a doubling is still one step
_EDGE_STEEPNESS = 8  # a power of the opacity, so that the photo's detail ends inside a cut-out's edge
_MASK_HARDNESS = 4  # the image already fades towards a protected area, so only that area's core is put back


@dataclass(frozen=True)
class Original:
    """A picture at its full quality. `read` gives its colours and then its opacity."""

    size: Size
    read: Source


class Enlarger:
    """Enlarges `image (1, 4, h, w)` to `size`.

    Args:
        paintings: those that the image has taken.
        free: how far each place may differ from the photo, if masks were given.
    """

    def __init__(
        self,
        image: Tensor,
        size: Size,
        photo: Original,
        paintings: list[Original],
        free: Source | None,
        stroke_size: float,
    ) -> None:
        self.size = size
        self.photo = photo
        self.free = free
        image = filled(image if max(size) > max(size_of(image)) else shrink(image, size))[:, :3]
        first = size_of(image)
        self._image = held(image)
        self._fidelity = held(_fidelity(image, filled(photo.read(first, Box.whole(first)))[:, :3]))
        self._sizes = _sizes(first, size)
        self._ratio = (max(size) / max(first)) ** (1 / max(len(self._sizes) - 1, 1))
        self._marks = _marks_by_size(self._sizes[1:], paintings, stroke_size, self._ratio)

    def paint(self, box: Box, with_opacity: bool) -> Tensor:
        """`(1, 3 or 4, h, w)`."""
        pixels = self._at(self.size, box).clamp(0, 1)
        if self.free is None and not with_opacity:
            return pixels
        photo = self.photo.read(self.size, box)
        if self.free is not None:
            pixels = photo[:, :3].lerp(pixels, (_MASK_HARDNESS * self.free(self.size, box)).clamp(max=1))
        return torch.cat([pixels, photo[:, 3:]], 1) if with_opacity else pixels

    def _at(self, size: Size, box: Box) -> Tensor:
        step = self._sizes.index(size)
        if step == 0:
            return self._image(size, box)
        smaller = self._sizes[step - 1]
        outer = box.widened(STRIDE, grid=STRIDE)
        smooth = enlarged(self._at, smaller, size, outer)
        detail = box.cut(self._marks[size].detail(smooth) * _colour_slopes(smooth), outer)

        fidelity, gain = enlarged(self._fidelity, self._sizes[0], size, box).clamp(min=0).split(1, 1)
        photo_has = min(log(max(self.photo.size) / max(smaller)) / log(self._ratio), 1)  # of this step's detail
        if photo_has > 0 and fidelity.any():
            detail = detail.lerp(gain * self._photo_detail(smaller, size, box), photo_has * fidelity.clamp(max=1))
        return box.cut(smooth, outer) + detail

    def _photo_detail(self, smaller: Size, size: Size, box: Box) -> Tensor:
        """A cut-out's outline is not among it."""
        sharp = self.photo.read(size, box)
        smooth = enlarged(self.photo.read, smaller, size, box)
        is_inside = smooth[:, 3:].clamp(0, 1) ** _EDGE_STEEPNESS
        return luminance(sharp[:, :3] - smooth[:, :3]) * is_inside


def _sizes(first: Size, last: Size) -> list[Size]:
    if first == last:
        return [first]
    growth = max(last) / max(first)
    count = max(1, ceil(log2(growth) - _NEARLY_DOUBLE))
    scales = [growth ** (number / count - 1) for number in range(1, count + 1)]
    return [first, *((round(last[0] * scale), round(last[1] * scale)) for scale in scales)]


def _marks_by_size(sizes: list[Size], paintings: list[Original], stroke_size: float, ratio: float) -> dict[Size, Marks]:
    """Beyond a painting's own size, its finest marks serve again."""
    made: dict[tuple[int, ...], Marks] = {}
    marks = {}
    for size in sizes:
        sides = tuple(round(min(max(size) * stroke_size, _SHARP_PART * max(one.size))) for one in paintings)
        if sides not in made:
            made[sides] = Marks(list(map(_pieces, paintings, sides)), ratio)
        marks[size] = made[sides]
    return marks


def _pieces(painting: Original, long_side: int) -> Tensor:
    height, width = (max(side, 2 * PATCH) for side in fitted(painting.size, long_side))

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= _PIECE * _PIECES:
            return [(0, length)]
        return [(start, start + _PIECE) for start in torch.linspace(0, length - _PIECE, _PIECES).int().tolist()]

    boxes = [Box(left, top, right, bottom) for (top, bottom), (left, right) in product(spans(height), spans(width))]
    return torch.cat([filled(painting.read((height, width), box)) for box in boxes])


def _fidelity(image: Tensor, photo: Tensor) -> Tensor:
    """`(1, 2, h, w)`: how far each place of the image is still the photo, and with what contrast."""
    own, photos = (light - blur(blur(light)) for light in map(luminance, (image, photo)))
    covariance, own_variance, variance = (
        blur(_local_mean(one, 3)) for one in (own * photos, own * own, photos * photos)
    )
    rounding = (0.5 / 255) ** 2
    correlation = covariance / ((own_variance + rounding) * (variance + rounding)).sqrt()
    low, high = _PHOTO_LIKE
    fidelity = ((correlation - low) / (high - low)).clamp(0, 1)
    return torch.cat([blur(fidelity), (covariance / (variance + rounding)).clamp(0, _MOST_PHOTO_GAIN)], 1)


def _colour_slopes(image: Tensor) -> Tensor:
    """How each channel goes with the light nearby. Detail that follows this sharpens an edge's colour with it."""
    light = luminance(image)
    mean = _local_mean(image, _COLOUR_REACH)
    covariance = _local_mean(image * light, _COLOUR_REACH) - mean * luminance(mean)
    return ((covariance + _FLAT) / (luminance(covariance) + _FLAT)).clamp(0, 2)


def _local_mean(maps: Tensor, reach: int) -> Tensor:
    side = 2 * reach + 1
    padded = F.pad(maps, [reach] * 4, mode="replicate")
    return padded.unfold(2, side, 1).mean(4).unfold(3, side, 1).mean(4)
