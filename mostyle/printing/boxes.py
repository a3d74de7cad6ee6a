"""Rectangles of a picture that is too large to hold, and reading them from a smaller one."""

from collections.abc import Callable
from math import ceil, floor
from typing import NamedTuple

import torch
from torch import Tensor

from core.app.device import uploaded
from mostyle.engine.pixels import Size

_REACH = 3  # source pixels that a bicubic sample needs on each side
_SHARPNESS = -0.75  # the cubic kernel's one parameter


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @staticmethod
    def whole(size: Size) -> "Box":
        return Box(0, 0, size[1], size[0])

    @property
    def size(self) -> Size:
        return self.bottom - self.top, self.right - self.left

    def widened(self, margin: int, grid: int = 1) -> "Box":
        """By at least `margin`, to multiples of `grid`."""
        starts = [floor((start - margin) / grid) * grid for start in self[:2]]
        ends = [ceil((end + margin) / grid) * grid for end in self[2:]]
        return Box(*starts, *ends)

    def within(self, size: Size) -> "Box":
        return Box(max(self.left, 0), max(self.top, 0), min(self.right, size[1]), min(self.bottom, size[0]))

    def scaled(self, size: Size, other: Size) -> tuple[float, float, float, float]:
        """Where this box of a picture of `size` lies when the picture has the `other` size."""
        return (
            self.left * other[1] / size[1],
            self.top * other[0] / size[0],
            self.right * other[1] / size[1],
            self.bottom * other[0] / size[0],
        )

    def cut(self, maps: Tensor, outer: "Box") -> Tensor:
        """This box, from maps that cover `outer`."""
        height, width = self.size
        return maps.narrow(-2, self.top - outer.top, height).narrow(-1, self.left - outer.left, width)


# A picture at any size: it gives `(1, channels, h, w)` for one box of itself at that size.
Source = Callable[[Size, Box], Tensor]


def enlarged(source: Source, smaller: Size, size: Size, box: Box) -> Tensor:
    """A box of the source at the `smaller` size, enlarged to `size`. Beyond its edges the picture is repeated.

    A pixel does not depend on the box that it is asked in, so tiles meet with no seam.
    """
    left, top, right, bottom = box.scaled(size, smaller)
    needed = Box(floor(left), floor(top), ceil(right), ceil(bottom)).widened(_REACH).within(smaller)
    piece = source(smaller, needed)

    rows = _bicubic(top - needed.top, bottom - needed.top, box.size[0], needed.size[0])
    columns = _bicubic(left - needed.left, right - needed.left, box.size[1], needed.size[1])
    return uploaded(rows, piece.device) @ (piece @ uploaded(columns, piece.device).T)


def _bicubic(start: float, end: float, count: int, length: int) -> Tensor:
    """`(count, length)`: what each source pixel gives to each of `count` pixels from `start` to `end`.

    This is torch's own kernel. Its `grid_sample` is slower, and cannot do it on Apple's GPUs.
    """
    centres = start + (torch.arange(count, dtype=torch.float64) + 0.5) * (end - start) / count - 0.5
    taps = centres.floor().unsqueeze(1) + torch.arange(-1, 3)
    distance = (taps - centres.unsqueeze(1)).abs()
    near = ((_SHARPNESS + 2) * distance - (_SHARPNESS + 3)) * distance**2 + 1
    far = _SHARPNESS * (distance - 1) * (distance - 2) ** 2
    weights = near.where(distance <= 1, far).float()
    return torch.zeros(count, length).scatter_add_(1, taps.long().clamp(0, length - 1), weights)


def held(maps: Tensor) -> Source:
    """Maps that are small enough to hold, at their own size only."""
    return lambda size, box: box.cut(maps, Box.whole(size))
