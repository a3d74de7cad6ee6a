"""Reading one mask file onto its scan's grid. What its values mean is for the whole data set to decide."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from moseg.io.alignment import align_mask, is_unplaced
from moseg.io.dicom.identity import conflict
from moseg.io.pictures import read_pixels
from moseg.io.scans import opening, read_volume
from moseg.io.structures import chosen_names, label_map, stored_segments
from moseg.io.suffixes import PICTURE_SUFFIXES
from moseg.io.volume import Identity, Volume


@dataclass(frozen=True)
class StoredMask:
    values: np.ndarray  # (x, y, z): numbers, a palette's indices, or colours as 0xRRGGBB
    is_picture: bool = False
    is_rgb: bool = False
    palette: np.ndarray | None = None  # each index's colour as 0xRRGGBB
    clear: np.ndarray | None = None  # where a picture is transparent, if anywhere
    lossy: bool = False
    names: tuple[str, ...] = ()  # of the structures that the values 1, 2, ... stand for
    identity: Identity | None = None
    grid: Volume | None = None  # the file's own, without its voxels; None if it does not say where it lies


def read_mask(path: Path, scan: Volume, structures: tuple[str, ...] = ()) -> StoredMask:
    """`structures` are taken from a file that has named ones. Any other file is read whole."""
    with opening(path):
        if path.suffix.lower() in PICTURE_SUFFIXES:
            return _picture(path, scan)
        if (segments := stored_segments(path, scan)) is not None:
            names = chosen_names(segments, structures, path)
            values = label_map(segments, names, scan.shape)
            return StoredMask(values, names=names, identity=segments.identity, grid=scan.grid)
        return _label_map(path, scan)


def _label_map(path: Path, scan: Volume) -> StoredMask:
    volume = read_volume(path)
    if len(volume.data) > 1:
        raise InputError(f"{path} has {len(volume.data)} channels. Save the mask as one label map.")
    if volume.series and scan.series and (cause := conflict(volume.series.identity, scan.series.identity)):
        raise InputError(f"{path} is of {cause} than its scan. Check that it belongs to this case.")
    if volume.data.dtype.kind == "f":
        volume = replace(volume, data=np.nan_to_num(volume.data, posinf=0, neginf=0))
    is_placed = not is_unplaced(volume) or np.allclose(volume.placement, scan.placement)
    return StoredMask(align_mask(volume, scan, path), grid=volume.grid if is_placed else None)


def _picture(path: Path, scan: Volume) -> StoredMask:
    def aligned(plane: np.ndarray) -> np.ndarray:
        return align_mask(Volume(plane[None]), scan, path)

    pixels = read_pixels(path)
    values = pixels.values if pixels.palette is not None else pixels.shown()
    is_rgb = len(values) == 3 and values.dtype == np.uint8
    if len(values) > 1 and not is_rgb:
        raise InputError(f"{path} has {len(values)} channels. Save the mask as one label map.")
    clear = None
    if (alpha := pixels.alpha) is not None and (transparent := alpha <= alpha.max() // 2).any():
        clear = aligned(transparent)  # relative to the greatest, since overlays are often drawn half clear
    return StoredMask(
        aligned(packed(values) if is_rgb else np.nan_to_num(values[0], posinf=0, neginf=0)),
        is_picture=True,
        is_rgb=is_rgb,
        palette=None if pixels.palette is None else packed(pixels.palette.T),
        clear=clear,
        lossy=pixels.lossy,
    )


def packed(colours: np.ndarray) -> np.ndarray:
    """Red, green and blue along the first axis, as 0xRRGGBB."""
    red, green, blue = colours.astype(np.int32)
    return red << 16 | green << 8 | blue


def unpacked(colours: np.ndarray | int) -> np.ndarray:
    return np.stack([np.right_shift(colours, shift) & 255 for shift in (16, 8, 0)])
