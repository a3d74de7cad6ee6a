"""Bringing a mask or a further channel onto its scan's grid, or refusing one that does not belong there."""

from itertools import product
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from core.app.errors import InputError
from moseg.io.volume import Volume, by, straightened

_SAME_PLACE = 0.45  # voxels; within this, nearest-neighbour resampling changes nothing
_MARKED_INSIDE = 0.99  # of an outline must lie on the scan
_WHOLE_SCAN = 0.7  # a grid that covers this much of a scan is no crop of it
_CHANNEL_OVERLAP = 0.75  # of the smaller of two channels must lie on the other


def is_unplaced(volume: Volume) -> bool:
    """Whether the file says nothing about where its voxels lie."""
    header = volume.nifti_header
    no_codes = header is not None and not header["qform_code"] and not header["sform_code"]
    return volume.affine is None or volume.has_default_geometry or no_codes


def align_mask(mask: Volume, scan: Volume, path: Path) -> np.ndarray:
    """The first channel of `mask` on the scan's grid."""
    voxels = mask.data[0]
    if (stack := _as_acquired_slices(mask, scan)) is not None:
        return scan.from_slices(stack)
    if _matches_by_index(mask, scan):
        return voxels
    if mask.affine is None or scan.affine is None:
        raise InputError(f"{path} is {by(mask.shape)} but its scan is {by(scan.shape)}. Export it at the scan's size.")
    if voxels.size == 1 and not voxels.any():  # how 3D Slicer saves a segmentation with nothing drawn
        return np.zeros(scan.shape, voxels.dtype)
    if not _lies_on(mask, scan):
        raise InputError(
            f"{path} does not lie on its scan: {_both_grids(mask, scan)}. "
            "Check that it belongs to this scan, and export it again with the scan's geometry."
        )
    return _resampled(voxels, mask, scan, order=0, mode="grid-constant")


def align_channel(channel: Volume, scan: Volume, path: Path) -> np.ndarray:
    """All of `channel` on the scan's grid. Beyond its own field of view it has its lowest value."""
    if _matches_by_index(channel, scan):
        return channel.data
    overlap = max(_fraction_inside(channel, scan), _fraction_inside(scan, channel))
    both_placed = channel.affine is not None and scan.affine is not None
    if not both_placed or channel.has_default_geometry != scan.has_default_geometry or overlap < _CHANNEL_OVERLAP:
        raise InputError(
            f"{path} does not lie on the first channel: {_both_grids(channel, scan)}. "
            "Check that both are of one examination, and register them."
        )
    covered = _resampled(np.ones(channel.shape, np.uint8), channel, scan, order=0, mode="grid-constant") > 0
    resampled = []
    for values in channel.data.astype(np.float32):
        lowest = np.min(values, where=np.isfinite(values), initial=np.inf)
        inside = _resampled(np.where(np.isfinite(values), values, lowest), channel, scan, order=1, mode="nearest")
        resampled.append(np.where(covered, inside, lowest))
    return np.stack(resampled)


def _matches_by_index(other: Volume, scan: Volume) -> bool:
    """Whether each voxel belongs to the scan's voxel of the same index."""
    if other.shape != scan.shape:
        return False
    if other.affine is None or scan.affine is None:
        return True
    # A mask has the affine that its maker's library read from the scan.
    corners = _corners(scan.shape)
    for own, scans in product(_stated_affines(other), _readings(scan)):
        if np.abs(apply_affine(np.linalg.solve(scans, own), corners) - corners).max() < _SAME_PLACE:
            return True
    # A 2D file keeps a slice's place within its plane only.
    flat = scan.shape[2] == 1 and other.affine[2, 3] == 0
    if flat and np.allclose(other.affine[:2, [0, 1, 3]], scan.affine[:2, [0, 1, 3]], atol=1e-2):
        return True
    return is_unplaced(other) and not _has_same_corners(other, scan)


def _stated_affines(volume: Volume) -> list[np.ndarray]:
    return [volume.placement] if volume.other_affine is None else [volume.placement, volume.other_affine]


def _readings(volume: Volume) -> list[np.ndarray]:
    """Its affine as different libraries have it."""
    square = straightened(volume.placement)
    projected = square.copy()
    projected[:3, 2] *= np.linalg.det(volume.placement) / np.linalg.det(square)
    return [*_stated_affines(volume), square, projected]


def _as_acquired_slices(mask: Volume, scan: Volume) -> np.ndarray | None:
    """Other tools stack unevenly spaced slices as if they were even. The planes of a mask that was drawn so."""
    positions = scan.slice_positions
    shape = (*scan.shape[:2], len(positions))
    if shape == scan.shape or mask.shape != shape:
        return None
    if is_unplaced(mask):
        return mask.data[0]
    step = mask.spacing[2] / scan.spacing[2]
    from_either_end = 0, positions[-1] - step * (len(positions) - 1)
    for placement, first in product(_readings(scan), from_either_end):
        as_even = np.diag([1, 1, step, 1.0])
        as_even[2, 3] = first
        stack = Volume(np.broadcast_to(0, (1, *shape)), placement @ as_even)
        if _has_same_corners(mask, stack):
            return _resampled(mask.data[0], mask, stack, order=0, mode="nearest")
    return None


def _lies_on(mask: Volume, scan: Volume) -> bool:
    if sorted(mask.shape) == sorted(scan.shape):  # a whole scan's grid, perhaps with other axes
        return _has_same_corners(mask, scan)
    same_spacing = np.allclose(mask.spacing, scan.spacing, rtol=1e-3)
    if mask.has_default_geometry and not same_spacing and _fraction_inside(scan, mask) < _WHOLE_SCAN:
        return False
    # Neither a crop nor padded: another scan's grid, in a data set whose scans all start at one place.
    longer = np.subtract(mask.shape, scan.shape)
    if np.allclose(mask.placement, scan.placement, atol=1e-3) and longer.min() < 0 < longer.max():
        return False
    drawn = np.flatnonzero(mask.data[0])
    if not len(drawn):
        return max(_fraction_inside(mask, scan), _fraction_inside(scan, mask)) > 0
    marked = np.stack(np.unravel_index(drawn[:: len(drawn) // 10_000 + 1], mask.shape), 1)
    return _fraction_inside(mask, scan, marked) >= _MARKED_INSIDE


def _corners(shape: tuple[int, ...]) -> np.ndarray:
    return np.array(list(product(*((0, side - 1) for side in shape))), float)


def _has_same_corners(other: Volume, scan: Volume) -> bool:
    corners = apply_affine(np.linalg.solve(scan.placement, other.placement), _corners(other.shape))
    distances = np.abs(corners[:, None] - _corners(scan.shape)).max(2)
    return bool(max(distances.min(0).max(), distances.min(1).max()) < _SAME_PLACE)


def _fraction_inside(source: Volume, target: Volume, indices: np.ndarray | None = None) -> float:
    """Of `source`'s voxels at `indices`, by default all over it, how many lie on `target`."""
    if indices is None:
        indices = (np.indices((16, 16, 16)).reshape(3, -1).T + 0.5) / 16 * source.shape - 0.5
    at = apply_affine(np.linalg.solve(target.placement, source.placement), indices)
    return float(((at > -1) & (at < target.shape)).all(1).mean())


def _resampled(voxels: np.ndarray, source: Volume, target: Volume, order: int, mode: str) -> np.ndarray:
    to_source = np.linalg.solve(source.placement, target.placement)
    return ndimage.affine_transform(voxels, to_source, output_shape=target.shape, order=order, mode=mode)


def _both_grids(other: Volume, scan: Volume) -> str:
    if other.affine is None or scan.affine is None:
        return f"it is {by(other.shape)} and the scan is {by(scan.shape)}, and a picture cannot be resampled"
    origins = ["({:.1f}, {:.1f}, {:.1f}) mm".format(*one.placement[:3, 3] + 0.0) for one in (other, scan)]
    grids = ["{} voxels of {:.3g} x {:.3g} x {:.3g} mm".format(by(one.shape), *one.spacing) for one in (other, scan)]
    return f"its origin is {origins[0]} and the scan's is {origins[1]} (LPS); it has {grids[0]} and the scan {grids[1]}"
