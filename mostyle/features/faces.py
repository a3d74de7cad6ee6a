"""Finding faces, which people miss sooner than anything else in a photo."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

_SMALLEST = 24  # pixels: the detector's own window
_AGREEING = 6  # overlapping detections that make a face; fewer let foliage through
# The distances from a face's centre, in widths, between which the map fades
_WHOLE = 0.35
_NONE = 0.65


def face_map(grey: Tensor) -> Tensor:
    """For a picture `(h, w)` of a few hundred pixels: 1 on each face that looks ahead, fading to 0 round it."""
    height, width = grey.shape
    found = torch.zeros(height, width)
    if min(height, width) < _SMALLEST:
        return found
    for face in _detected(grey.float().cpu().numpy().tobytes(), height, width):
        down = torch.arange(height)[:, None] - (face["r"] + face["height"] / 2)
        across = torch.arange(width) - (face["c"] + face["width"] / 2)
        distance = down.hypot(across) / face["width"]
        found = found.maximum(((_NONE - distance) / (_NONE - _WHOLE)).clamp(0, 1))
    return found


@lru_cache(maxsize=1)
def _detected(grey: bytes, height: int, width: int) -> list[dict[str, int]]:
    """Remembered, since previews ask about the same photo for each painting."""
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    largest = min(height, width)
    return Cascade(lbp_frontal_face_cascade_filename()).detect_multi_scale(
        np.frombuffer(grey, np.float32).reshape(height, width).copy(),
        scale_factor=1.2,
        step_ratio=1,
        min_size=(_SMALLEST, _SMALLEST),
        max_size=(largest, largest),
        min_neighbor_number=_AGREEING,
    )
