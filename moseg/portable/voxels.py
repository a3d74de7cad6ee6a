"""A scan's voxels, and how their axes lie in the patient."""

from dataclasses import dataclass, field

import numpy as np
from nibabel.orientations import io_orientation

FLIP_XY = np.diag([-1.0, -1.0, 1.0, 1.0])  # between DICOM's LPS and NIfTI's RAS, either way


@dataclass(frozen=True)
class Voxels:
    data: np.ndarray  # (channels, x, y, z); a picture has x across, y down and one z
    affine: np.ndarray | None = None  # from voxel index to LPS millimetres, as ITK has it; None for a picture
    # Where readers disagree, the affine as nibabel or a reader that ignores units has it.
    other_affine: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[1:]

    @property
    def placement(self) -> np.ndarray:
        return np.eye(4) if self.affine is None else self.affine

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.placement[:3, :3], axis=0)


@dataclass(frozen=True)
class Orientation:
    """The flips and the order of axes that bring a scan nearest to RAS, with a single slice's flat axis last."""

    flips: tuple[int, ...]
    order: tuple[int, ...]

    @staticmethod
    def of(scan: Voxels, last_axis: int = 2) -> "Orientation":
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
