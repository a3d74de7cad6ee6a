"""TIFF files: single pictures, stacks of pages, and the hyperstacks of ImageJ and OME."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from core.app.errors import InputError
from moseg.io.pixels import Pixels, require_upright
from moseg.io.volume import require_size

_MOST_CHANNELS = 4  # more planes than this, with no other axis, are slices: scripts often leave a stack's axis as C
_KNOWN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.YCBCR)


def read_tiff(path: Path) -> Pixels:
    with tifffile.TiffFile(path) as file:
        parts = _full_size_series(file, path)
        page = parts[0].keyframe
        require_upright(path, page.tags.valueof("Orientation", 1))
        if page.photometric not in _KNOWN:
            raise InputError(f"{path} is neither grey nor RGB, perhaps CMYK. Save it as a grey or an RGB picture.")
        require_size(path, (len(parts), *parts[0].shape))
        values = _arranged(np.stack([part.asarray() for part in parts]), "I" + parts[0].axes, path)
        if values.dtype == bool:
            values = values * np.uint8(255)
        if page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype == np.uint8:
            values = 255 - values
        alpha = None
        if page.extrasamples and page.extrasamples[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED:
            values, alpha = values[:-1], values[-1]
        palette = None
        if page.photometric == PHOTOMETRIC.PALETTE:
            palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return Pixels(values, palette, alpha, lossy=page.compression == COMPRESSION.JPEG)


def _full_size_series(file: tifffile.TiffFile, path: Path) -> list[Any]:
    """Pages that were appended one by one are a series each. Thumbnails are left out."""
    parts = [part for part in file.series if not part.keyframe.is_reduced] or file.series
    area = parts[0].keyframe.imagewidth * parts[0].keyframe.imagelength
    parts = [part for part in parts if 4 * part.keyframe.imagewidth * part.keyframe.imagelength > area]
    if len({part.shape for part in parts}) > 1:
        raise InputError(f"{path} holds images of different sizes. Save each in a file of its own.")
    return parts


def _arranged(data: np.ndarray, axes: str, path: Path) -> np.ndarray:
    """As `(channels, x, y, z)`, from tifffile's letter for each axis."""
    long = [k for k, letter in enumerate(axes) if letter not in "XY" and data.shape[k] > 1]
    channels = [k for k in long if axes[k] in "CS"]
    if len(long) == 1 and axes[long[0]] == "C" and data.shape[long[0]] > _MOST_CHANNELS:
        channels = []
    slices = [k for k in long if k not in channels]
    if len(slices) > 1:
        raise InputError(f"{path} holds several stacks, such as time points. Save each in a file of its own.")
    plane = [axes.index("X"), axes.index("Y")]
    single = [k for k in range(data.ndim) if k not in long + plane]
    ordered = data.transpose(*channels, *plane, *slices, *single)
    return ordered.reshape(-1, *(data.shape[k] for k in plane), data.shape[slices[0]] if slices else 1)
