"""Large images: cut into overlapping tiles to be painted, and sampled in pieces to be measured."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil, prod

import torch
from torch import Tensor

from mostyle.engine.pixels import Size, size_of

MOST_PIXELS = 1050 * 1050  # of an image that goes through the network whole
_TILE = 576  # the longest side of a tile, without its margin
_MARGIN = 32  # beyond the reach of a row's features
_GRID = 16  # tiles start on the network's coarsest pooling grid
# The side of a piece, and their number each way
_PIECE = 224
_PIECES = 4


def is_large(size: Size) -> bool:
    return prod(size) > MOST_PIXELS


@dataclass(frozen=True)
class Tile:
    """Slices of the rows and columns: `own` is what the tile paints, and `outer` adds its margin."""

    own: tuple[slice, slice]
    outer: tuple[slice, slice]

    def cut(self, maps: Tensor, shrunk: int = 1) -> Tensor:
        """The tile and its margin, from maps that are `shrunk` times smaller than the image."""
        rows, columns = (slice(span.start // shrunk, span.stop // shrunk) for span in self.outer)
        return maps[..., rows, columns]

    def gather(self, maps: Tensor, images: list[int]) -> Tensor:
        """A copy of `cut` for some of the images. Indexing by their list would make the host wait for a GPU."""
        return torch.stack([self.cut(maps[image]) for image in images])

    def paste(self, pieces: Tensor, maps: Tensor, images: list[int]) -> None:
        """Write back what `gather` gave for these images, without the margin."""
        rows, columns = (
            slice(own.start - outer.start, own.stop - outer.start)
            for own, outer in zip(self.own, self.outer, strict=True)
        )
        for image, piece in zip(images, pieces, strict=True):
            maps[image, :, self.own[0], self.own[1]] = piece[:, rows, columns]


def tiles(size: Size, turn: int = 0) -> list[Tile]:
    """One tile, unless the image is large. The seams lie elsewhere on every other `turn`, so that they heal."""

    def spans(length: int) -> list[slice]:
        count = ceil(length / _TILE) if is_large(size) else 1
        seams = [int(length * (k - turn % 2 / 8) / count) // _GRID * _GRID for k in range(1, count)]
        return [slice(start, stop) for start, stop in pairwise([0, *seams, length])]

    def widened(span: slice, length: int) -> slice:
        return slice(max(span.start - _MARGIN, 0), min(span.stop + _MARGIN, length))

    return [
        Tile((rows, columns), (widened(rows, size[0]), widened(columns, size[1])))
        for rows, columns in product(spans(size[0]), spans(size[1]))
    ]


def sampled(picture: Tensor) -> Tensor:
    """A picture `(1, c, h, w)` itself; or, if it is large, a batch of pieces from all over it."""
    if not is_large(size_of(picture)):
        return picture
    tops, lefts = (torch.linspace(0, max(side - _PIECE, 0), _PIECES).int().tolist() for side in size_of(picture))
    return torch.cat([picture[..., top : top + _PIECE, left : left + _PIECE] for top, left in product(tops, lefts)])
