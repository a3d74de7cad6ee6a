"""Cuts an image that is too large for memory into overlapping tiles."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

from torch import Tensor

from mostyle.engine.pixels import Size

_GRID = 16  # tiles start on the network's coarsest pooling grid


@dataclass(frozen=True)
class Tile:
    """The pixels from `start` to `end`, seen with a margin that begins at `outer_start`. Each is (row, column)."""

    outer_start: Size
    start: Size
    end: Size
    outer_end: Size

    def outer(self, images: Tensor) -> Tensor:
        return _crop(images, self.outer_start, self.outer_end, 1)

    def own(self, features: Tensor, stride: int) -> Tensor:
        """The tile's own part of features that were computed from `outer`."""
        top, left = self.outer_start
        return _crop(
            features, (self.start[0] - top, self.start[1] - left), (self.end[0] - top, self.end[1] - left), stride
        )

    def part_of(self, whole: Tensor, stride: int) -> Tensor:
        """The same part of a map that covers the whole image."""
        return _crop(whole, self.start, self.end, stride)


def _crop(maps: Tensor, start: Size, end: Size, stride: int) -> Tensor:
    (top, left), (bottom, right) = ((y // stride, x // stride) for y, x in (start, end))
    return maps if (bottom - top, right - left) == maps.shape[-2:] else maps[..., top:bottom, left:right]


def tiles(size: Size, most_pixels: int, margin: int) -> list[Tile]:
    """One tile if the image fits; else a grid of about equal ones. A margin of the network's reach makes them exact."""
    height, width = size
    if height * width <= most_pixels:
        return [Tile((0, 0), (0, 0), size, size)]
    side = int(most_pixels**0.5) - 2 * margin

    def spans(length: int) -> list[tuple[int, int]]:
        count = ceil(length / side)
        return list(pairwise([*(length * k // count // _GRID * _GRID for k in range(count)), length]))

    return [
        Tile(
            (max(top - margin, 0), max(left - margin, 0)),
            (top, left),
            (bottom, right),
            (min(bottom + margin, height), min(right + margin, width)),
        )
        for (top, bottom), (left, right) in product(spans(height), spans(width))
    ]
