"""Between a scan's own grid and the one that the network works on."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from nibabel.orientations import io_orientation
from torch import Tensor

from moseg.io.volume import FLIP_XY, Volume


@dataclass(frozen=True)
class Orientation:
    """The flips and the order of axes that bring a scan nearest to RAS, with a single slice's flat axis last."""

    flips: tuple[int, ...]
    order: tuple[int, ...]

    @staticmethod
    def of(scan: Volume, last_axis: int = 2) -> "Orientation":
        """`last_axis` is the anatomical axis (0 is R, 1 is A, 2 is S) that goes last."""
        if scan.affine is None:
            return Orientation((), (0, 1, 2))
        world, signs = io_orientation(FLIP_XY @ scan.affine).T
        order = sorted(range(3), key=lambda axis: (scan.shape[axis] == 1, world[axis] == last_axis, world[axis]))
        return Orientation(tuple(axis for axis in range(3) if signs[axis] < 0), tuple(order))

    def apply(self, data: np.ndarray) -> np.ndarray:
        """`(channels, x, y, z)`, as a view."""
        return np.flip(data, tuple(axis + 1 for axis in self.flips)).transpose(0, *(axis + 1 for axis in self.order))

    def undo(self, data: np.ndarray) -> np.ndarray:
        return np.flip(data.transpose(0, *(np.argsort(self.order) + 1)), tuple(axis + 1 for axis in self.flips))

    def ordered(self, per_axis: np.ndarray | tuple[int, ...]) -> np.ndarray:
        return np.asarray(per_axis)[list(self.order)]


def resample(data: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`(channels, x, y, z)` floats over the same extent in another number of voxels."""
    if data.shape[1:] == shape:
        return data
    # Averaging first keeps thin structures and noise from aliasing in a much smaller grid.
    averaged = tuple(new if old > 1.5 * new else old for old, new in zip(data.shape[1:], shape, strict=True))
    if averaged != data.shape[1:]:
        data = F.adaptive_avg_pool3d(data, averaged)  # type: ignore[arg-type]
    return data if data.shape[1:] == shape else F.interpolate(data[None], shape, mode="trilinear")[0]


def resample_classes(classes: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    """`(observers, x, y, z)`: in each new voxel, the class with the largest share."""
    labels = torch.from_numpy(classes.copy())
    if labels.shape[1:] == shape:
        return labels
    best, result = resample((labels == 0).float(), shape), labels.new_zeros(len(labels), *shape)
    for label in range(1, int(labels.max()) + 1):
        share = resample((labels == label).float(), shape)
        result.masked_fill_(share > best, label)
        best = best.maximum(share)
    return result
