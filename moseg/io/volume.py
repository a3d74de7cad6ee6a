"""Voxels with their place in the patient."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from core.app.errors import InputError
from core.app.memory import require_memory
from moseg.portable.voxels import Voxels
from moseg.settings import MAX_VOXELS

SMALLER = "Crop or downsample the scan, or free some memory."
NO_NUMBERS = "holds no numbers: every voxel is NaN or infinite. Export the scan again."
_BYTES_TO_READ = 12  # for each value: a reader's own buffer, a conversion, and the checks on it


@dataclass(frozen=True)
class Identity:
    """Whose a DICOM file is, and which images it holds or was drawn on. Never to be stored."""

    patient_id: str
    patient_name: str
    other_identifiers: tuple[str, ...]
    frames_of_reference: frozenset[str]
    images: frozenset[str]  # series and instance UIDs


@dataclass(frozen=True)
class Slice:
    """One DICOM frame of a scan."""

    file: Path
    instance: str
    frame: int  # within the file, from 0
    z: float  # its place on the volume's grid; a whole number unless the slices are unevenly spaced


@dataclass(frozen=True)
class Series:
    """The DICOM files that a volume was read from."""

    slices: tuple[Slice, ...]
    identity: Identity
    modality: str
    positioned: bool  # an X-ray or a screen capture has no place in the patient
    measured_axes: int  # how many axes have a size from the header: 0, 2 or 3
    burnt_in_text: bool


@dataclass(frozen=True)
class Volume(Voxels):
    path: Path | None = None  # for messages; never to be stored
    series: Series | None = None
    nifti_header: Any = None

    @property
    def grid(self) -> "Volume":
        """Its shape and place, without the voxels."""
        return Volume(np.broadcast_to(np.uint8(0), (1, *self.shape)), self.affine)

    @property
    def modality(self) -> str:
        return self.series.modality if self.series else ""

    @property
    def has_numbers(self) -> bool:
        """Whether each channel has a voxel that is neither NaN nor infinite."""
        return self.data.dtype.kind != "f" or all(np.isfinite(channel).any() for channel in self.data)

    @property
    def has_default_geometry(self) -> bool:
        """Whether it has what a library writes when it is given no geometry: steps of 1 from the origin."""
        return self.affine is not None and np.allclose(np.abs(self.affine), np.eye(4), atol=1e-6)

    @property
    def measured_axes(self) -> int:
        """A single slice has an area but no volume, whatever thickness its header gives."""
        if self.affine is None:
            return 0
        return min(self.series.measured_axes if self.series else 3, 2 if 1 in self.shape else 3)

    @property
    def millilitres_per_voxel(self) -> float | None:
        return abs(float(np.linalg.det(self.placement))) / 1000 if self.measured_axes == 3 else None

    @property
    def square_millimetres_per_pixel(self) -> float | None:
        if self.measured_axes != 2 or 1 not in self.shape:
            return None
        across, down = np.delete(self.placement[:3, :3], self.shape.index(1), axis=1).T
        return float(np.linalg.norm(np.cross(across, down)))

    @property
    def voxel_size(self) -> tuple[float, str]:
        """In the best unit that the scan has."""
        if volume := self.millilitres_per_voxel:
            return volume, "mL"
        if area := self.square_millimetres_per_pixel:
            return area, "mm²"
        return 1.0, "pixels" if 1 in self.shape else "voxels"

    @property
    def slice_positions(self) -> np.ndarray:
        """The z of each slice as it was acquired. With uneven steps there are fewer of them than the grid has."""
        return np.array([one.z for one in self.series.slices]) if self.series else np.arange(self.shape[2])

    def from_slices(self, mask: np.ndarray) -> np.ndarray:
        """A mask with one plane for each acquired slice, on the grid."""
        positions = self.slice_positions
        if np.array_equal(positions, np.arange(self.shape[2])):
            return mask
        midpoints = (positions[1:] + positions[:-1]) / 2
        # Halfway between two slices always goes to the lower, so that each keeps its thickness.
        return mask[:, :, np.searchsorted(midpoints + 1e-3, np.arange(self.shape[2]))]

    def to_slices(self, mask: np.ndarray) -> np.ndarray:
        """A mask on the grid, with one plane for each acquired slice."""
        nearest = self.slice_positions.round().astype(int)
        return mask if np.array_equal(nearest, np.arange(self.shape[2])) else mask[:, :, nearest]


def affine_from(axes: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """`axes` holds each index's step as a column. Both may be 2D."""
    affine = np.eye(4)
    n = len(origin)
    affine[:n, :n] = axes
    affine[:n, 3] = origin
    return affine


def straightened(affine: np.ndarray) -> np.ndarray:
    """With the slices stacked square on the first, which is how ITK and a NIfTI's qform hold a tilted series."""
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    square = affine.copy()
    square[:3, 2] = normal * np.sign(normal @ affine[:3, 2]) * np.linalg.norm(affine[:3, 2]) / np.linalg.norm(normal)
    return square


def require_size(path: Path, shape: tuple[int, ...]) -> None:
    if prod(shape) > MAX_VOXELS:
        raise InputError(f"{path} has {by(shape)} values, over the limit of {MAX_VOXELS:,}. Crop or downsample it.")
    require_memory(_BYTES_TO_READ * prod(shape), f"Reading {path}", SMALLER)


def by(shape: tuple[int, ...]) -> str:
    """As in "512 x 512 x 40"."""
    return " x ".join(str(side) for side in (shape[:2] if shape[2:] == (1,) else shape))
