"""Between a caller's arrays and a `Volume`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.orientations import axcodes2ornt
from numpy.typing import ArrayLike

from core.app.errors import InputError
from moseg.io.volume import Volume
from moseg.portable.plan import Plan
from moseg.portable.voxels import FLIP_XY

_HOW_TO_PLACE = 'Give affine= as nibabel has it, or spacing= in millimetres with axes=, such as "RAS" or "SPL".'


@dataclass(frozen=True)
class Layout:
    """How the caller holds a scan's voxels."""

    reverse: bool  # rows before columns, as in a picture
    axes: int

    @staticmethod
    def of(scan: Volume) -> "Layout":
        """A picture as Pillow gives it; any other file in the order of its own axes, as nibabel gives it."""
        is_picture = scan.affine is None
        return Layout(is_picture, 2 if is_picture and scan.shape[2] == 1 else 3)

    def given_back(self, values: np.ndarray) -> np.ndarray:
        values = values[:, :, 0] if self.axes == 2 else values
        return np.ascontiguousarray(values.T if self.reverse else values)


def from_array(
    array: ArrayLike, plan: Plan, affine: ArrayLike | None, spacing: Sequence[float] | None, axes: str | None
) -> tuple[Volume, Layout]:
    """Channels come last. A picture has rows and then columns, after its slices if it has any."""
    data = np.asarray(array)
    is_coloured = plan.pictures and plan.dims == 2 and data.ndim == 3 and data.shape[2] == 3
    has_channels = data.ndim == 4 or is_coloured or (data.ndim == 3 and data.shape[2] == plan.channels > 1)
    data = data if has_channels else data[..., None]
    if data.ndim not in (3, 4) or data.dtype.kind not in "biuf" or not data.size:
        raise InputError(f"The array has the shape {np.shape(array)} and type {data.dtype}. Give one 2D or 3D scan.")
    is_placed = affine is not None or spacing is not None or axes is not None
    layout = Layout(reverse=not is_placed, axes=data.ndim - 1)
    if not is_placed and not plan.pictures:
        raise InputError(f"The run was trained in millimetres, and an array has no voxel size. {_HOW_TO_PLACE}")
    data = data.T if layout.reverse else np.moveaxis(data, -1, 0)
    data = data if layout.axes == 3 else data[..., None]
    return Volume(data, FLIP_XY @ _placement(affine, spacing, axes, layout.axes) if is_placed else None), layout


def _placement(affine: ArrayLike | None, spacing: Sequence[float] | None, axes: str | None, dims: int) -> np.ndarray:
    """From an index to RAS millimetres."""
    try:
        if affine is not None and spacing is None and axes is None:
            matrix = np.array(affine, float).reshape(4, 4)
        elif affine is None and spacing is not None and axes is not None and len(spacing) == len(axes) == dims:
            world, signs = axcodes2ornt(axes.upper()).astype(int).T
            matrix = np.diag([0.0, 0, 0, 1])
            matrix[world, range(dims)] = signs * np.abs(spacing)
            if dims == 2:
                matrix[3 - world.sum(), 2] = 1
        else:
            raise ValueError(f"it has {dims} axes")
        if not abs(np.linalg.det(matrix)) > 0:
            raise ValueError("its voxels have no volume")
    except (ValueError, IndexError) as error:
        raise InputError(f"The array cannot be placed ({error}). {_HOW_TO_PLACE}") from error
    return matrix
