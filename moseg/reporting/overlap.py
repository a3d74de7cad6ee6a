"""Measures that need no torch, so that `check` starts quickly."""

import numpy as np
from scipy import ndimage


def dice(a: np.ndarray, b: np.ndarray) -> float:
    """1 if both are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return 2 * np.count_nonzero(a & b) / total if total else 1.0


def box_round(marked: np.ndarray, margin: float = 0) -> tuple[slice, ...]:
    """With `margin` times its size on each side. One voxel if nothing is marked."""
    box = (ndimage.find_objects(marked.view(np.uint8)) or [(slice(0, 1),) * marked.ndim])[0]
    extras = [int(margin * (part.stop - part.start)) for part in box]
    return tuple(slice(max(part.start - extra, 0), part.stop + extra) for part, extra in zip(box, extras, strict=True))
