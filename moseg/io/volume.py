"""Voxels with their place in the patient, and moving them between grids."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from scipy import ndimage

from core.app.errors import InputError
from core.app.memory import require_memory
from moseg.settings import MAX_VOXELS

FLIP_XY = np.diag([-1.0, -1.0, 1.0, 1.0])  # between DICOM's LPS and NIfTI's RAS, either way
SMALLER = "Crop or downsample the scan, or free some memory."
_BYTES_TO_READ = 12  # for each value: a reader's own buffer, a conversion, and the checks on it


@dataclass(frozen=True)
class Volume:
    data: np.ndarray  # (channels, x, y, z); a picture has x across, y down and one z
    affine: np.ndarray | None = None  # from voxel index to LPS millimetres; None for a picture
    series: tuple[Path, ...] = ()  # the DICOM file of each z
    identifiers: tuple[str, ...] = ()  # DICOM's patient ID, then the name and its parts: never to be stored

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[1:]

    @property
    def placement(self) -> np.ndarray:
        return np.eye(4) if self.affine is None else self.affine

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.placement[:3, :3], axis=0)

    @property
    def millilitres_per_voxel(self) -> float | None:
        return None if self.affine is None else abs(float(np.linalg.det(self.affine))) / 1000


def affine_from(axes: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """`axes` holds each index's step as a column. Both may be 2D."""
    affine, n = np.eye(4), len(origin)
    affine[:n, :n], affine[:n, 3] = axes, origin
    return affine


def require_size(path: Path, shape: tuple[int, ...]) -> None:
    if prod(shape) > MAX_VOXELS:
        raise InputError(f"{path} has {_by(shape)} values, over the limit of {MAX_VOXELS:,}. Crop or downsample it.")
    require_memory(_BYTES_TO_READ * prod(shape), f"Reading {path}", SMALLER)


def align(mask: Volume, scan: Volume, path: Path) -> np.ndarray:
    """The first channel of `mask` on the scan's grid, matched in physical space."""
    voxels = mask.data[0]
    if mask.affine is None or scan.affine is None:
        if mask.shape != scan.shape:
            raise InputError(
                f"{path} is {_by(mask.shape)} but its scan is {_by(scan.shape)}. Export it at the scan's size."
            )
        return voxels

    to_scan = np.linalg.solve(scan.affine, mask.affine)
    drift = np.abs(to_scan - np.eye(4))[:3] @ [*mask.shape, 1]
    if mask.shape == scan.shape and drift.max() < 0.05:
        return voxels

    def share_inside(indices: np.ndarray) -> float:
        at = indices @ to_scan[:3, :3].T + to_scan[:3, 3]
        return float(((at > -1) & (at < scan.shape)).all(1).mean())

    # A whole-scan grid that does not lie on the scan has lost its header, wherever its object happens to fall.
    lattice = np.indices((6, 6, 6)).reshape(3, -1).T / 5 * (np.array(mask.shape) - 1)
    same_grid = sorted(mask.shape) == sorted(scan.shape)
    drawn = np.flatnonzero(voxels)
    marked = np.stack(np.unravel_index(drawn[:: len(drawn) // 10_000 + 1], mask.shape), 1)
    if share_inside(lattice) < (0.95 if same_grid else 1e-9) or (len(marked) and share_inside(marked) < 0.99):
        raise InputError(
            f"{path} does not lie on its scan: its origin is {_mm(mask.affine)} and the scan's is {_mm(scan.affine)} "
            "(LPS). Check that it belongs to this scan, and export it again with the scan's geometry."
        )
    return ndimage.affine_transform(
        voxels, np.linalg.inv(to_scan), output_shape=scan.shape, order=0, mode="grid-constant"
    )


def _by(shape: tuple[int, ...]) -> str:
    return " x ".join(str(side) for side in (shape[:2] if shape[2:] == (1,) else shape))


def _mm(affine: np.ndarray) -> str:
    return "({:.1f}, {:.1f}, {:.1f}) mm".format(*affine[:3, 3] + 0.0)
