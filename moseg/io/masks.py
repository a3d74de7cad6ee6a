"""Reading one mask file as whole numbers on its scan's grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from core.app.errors import InputError
from moseg.io.scans import opening, picture_frames, read_volume
from moseg.io.segments import chosen_labels, named_segments
from moseg.io.suffixes import PICTURE_SUFFIXES
from moseg.io.volume import Volume, align
from moseg.settings import MAX_LABELS

WHITE = 255


@dataclass(frozen=True)
class StoredMask:
    """A mask's values before the whole data set decides what they mean."""

    voxels: np.ndarray  # (x, y, z)
    values: tuple[int, ...]  # those that occur, rising
    light_border: float | None  # for a picture, the share of its border that has its highest value, unless that is 0


def read_mask(path: Path, scan: Volume, structures: tuple[str, ...]) -> StoredMask:
    border = None
    with opening(path):
        if path.suffix.lower() in PICTURE_SUFFIXES:
            stored = np.stack([_picture_values(frame) for frame in picture_frames(path)]).T
            voxels = align(Volume(_whole_numbers(stored, path)[None]), scan, path)
            rim = np.concatenate([voxels[[0, -1]].ravel(), voxels[:, [0, -1]].ravel()])
            border = float((rim == max(voxels.max(), 1)).mean())
        elif (segments := named_segments(path, scan)) is not None:
            voxels = chosen_labels(segments, structures, path, scan.shape)
        else:
            volume = read_volume(path)
            if len(volume.data) > 1:
                raise InputError(f"{path} has {len(volume.data)} channels. Save the mask as one label map.")
            voxels = align(Volume(_whole_numbers(volume.data[0], path)[None], volume.affine), scan, path)
    return StoredMask(voxels, tuple(_distinct(voxels).tolist()), border)


def _distinct(voxels: np.ndarray) -> np.ndarray:
    """np.unique, quick on long runs of one value."""
    flat = voxels.ravel(order="K")
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def _picture_values(frame: Image.Image) -> np.ndarray:
    if len(frame.getbands()) == 1 and frame.mode not in "P1":
        return np.asarray(frame)
    red, green, blue, alpha = np.moveaxis(np.asarray(frame.convert("RGBA")), -1, 0)
    if (red == green).all() and (red == blue).all():
        values = red
    else:
        values = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
        colours = len(_distinct(values))
        if colours <= 2:
            values = np.asarray(frame.convert("L"))
        elif frame.mode == "P" and colours <= MAX_LABELS:
            values = np.asarray(frame)
        elif colours > MAX_LABELS or not _piecewise_constant(values):
            values = np.maximum.reduce([red, green, blue])
    if alpha.min() < 128:  # drawn on a clear layer
        drawn = alpha >= 128
        return drawn * np.uint8(WHITE) if not drawn.any() or np.ptp(values[drawn]) == 0 else values * drawn
    return values


def _whole_numbers(voxels: np.ndarray, path: Path) -> np.ndarray:
    """Labels as they are; a two-tone mask with soft edges as 0 and 255; anything else is a scan."""
    if voxels.dtype.kind == "f":
        voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
        rounded = voxels.round()
        voxels = rounded if np.abs(voxels - rounded).max() < 1e-3 else voxels
    values = _distinct(voxels)
    low, high = float(values[0]), float(values[-1])
    if low >= 0 and len(values) <= MAX_LABELS + 1 and (values % 1 == 0).all():
        few = len(values) <= 3 or (high <= 16 and len(values) <= 8)
        if few or _piecewise_constant(voxels):
            return voxels.astype(np.min_scalar_type(int(high)), copy=False)

    if high > low >= -0.25 * high:
        shade = (voxels.astype(np.float32) - low) / (high - low)
        inside, grey = shade >= 0.5, (shade > 0.2) & (shade < 0.8)
        near_edge = ndimage.maximum_filter(inside, 9) & ~ndimage.minimum_filter(inside, 9)
        solid = np.count_nonzero(shade >= 0.8), np.count_nonzero(shade <= 0.2)
        far = shade[~near_edge]
        clean = not far.size or np.minimum(far, 1 - far).std() < 0.02
        if clean and grey.sum() <= 3 * min(solid) and len(values) > 2:
            return inside * np.uint8(WHITE)
    raise InputError(
        f"{path} has {len(values):,} different values from {low:g} to {high:g}, so it looks like a scan, not a mask. "
        f"Check the columns' order; a mask has 0 for the background and at most {MAX_LABELS} labels."
    )


def _piecewise_constant(voxels: np.ndarray) -> bool:
    """Whether the values between the two extremes come in solid patches, as labels do and soft edges do not."""
    between, flat = (voxels != voxels.min()) & (voxels != voxels.max()), np.ones(voxels.shape, bool)
    for axis in range(voxels.ndim):
        flat &= voxels == np.roll(voxels, 1, axis)
    return bool(np.count_nonzero(between & flat) >= 0.25 * np.count_nonzero(between))
