"""Telling a two-toned mask with soft edges from a scan, and from several labels with soft edges."""

import numpy as np
from scipy import ndimage

# Levels run from 0 at the dark tone to 1 at the light one.
_PURE = 0.15  # within this of a tone, as JPEG's ripples are
_FLAT = 0.05  # neighbours differ by less
_STAIN = 0.03  # a flat area that is this far from its tone is tissue or another label
_STAINED = 0.02  # of a picture may be such areas
_FLAT_TONE = 0.25  # of a tone must be flat for that area to give its value
_SOME = 0.1  # a fraction of voxels that is more than chance
_STRAYS = 0.05  # of the smaller tone's pixels may have a third colour
_WIDEST_EDGE = 9  # voxels
_OVERSHOOT = 0.25  # no resampling goes further below 0
_OFF_LINE = 80  # of 255: a colour this far from every mixture of two others is a third one, not JPEG's doing


def two_levels(shade: np.ndarray) -> tuple[float, float] | None:
    """The dark and the light value. None unless all else lies in narrow bands between them."""
    shade = shade.astype(np.float32)
    low, high = float(shade.min()), float(shade.max())
    if low < -_OVERSHOOT * high:
        return None
    if low == high:  # a blank JPEG
        return 0.0, 255.0
    flat = ndimage.maximum_filter(shade, 3) - ndimage.minimum_filter(shade, 3) < _FLAT * (high - low)
    # Sharpening overshoots, so where a tone has a flat area, that is its value.
    lighter = shade > (low + high) / 2
    low, high = (
        float(np.median(shade[side & flat])) if flat[side].mean() > _FLAT_TONE else extreme
        for side, extreme in [(~lighter, low), (lighter, high)]
    )
    level = (shade - low) / (high - low)
    off_tone = np.minimum(np.abs(level), np.abs(level - 1))
    grey = (level > _PURE) & (level < 1 - _PURE)
    mostly_flat = flat.mean() >= _SOME
    plateaus = np.count_nonzero(flat & grey) > _SOME * np.count_nonzero(grey)
    wide = np.count_nonzero(ndimage.minimum_filter(grey, _WIDEST_EDGE)) > _SOME * np.count_nonzero(grey)
    stained = (flat & (off_tone > _STAIN)).mean() > _STAINED
    return (low, high) if mostly_flat and not (plateaus or wide or stained) else None


def two_colours(rgb: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The colours at level 0 and 1 of `rgb (3, x, y, z)`. None unless nearly every pixel is a mixture of them."""
    dark = level < _PURE
    light = level > 1 - _PURE
    first, last = (np.median(rgb[:, part if part.any() else ~part], axis=1) for part in (dark, light))
    mixture = np.moveaxis(first + (last - first) * level[..., None], -1, 0)
    off_line = np.count_nonzero(np.abs(rgb - mixture).max(0) > _OFF_LINE)
    return None if off_line > _STRAYS * min(np.count_nonzero(~dark), np.count_nonzero(~light)) else (first, last)
