"""The input channels that tell the network where a voxel lies: on which side of the body, or how near the middle."""

import numpy as np
from scipy import ndimage

_COARSE = 64  # voxels along each axis for finding the body
_ABOVE_AIR = 0.15  # of the way from the darkest voxels to the brightest


def body_centre(image: np.ndarray) -> np.ndarray:
    """Of all that is brighter than air, in voxels. Patients do not lie in the middle of the scan."""
    steps = np.array([length // _COARSE + 1 for length in image.shape])
    coarse = image[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32)
    low, high = np.percentile(coarse, [1, 99])
    return np.array(ndimage.center_of_mass(coarse >= low + _ABOVE_AIR * (high - low))) * steps


def side_channel(axis: int, reach: float, centre: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """From -1 to 1 across the midline, for `indices` along the axis; shaped to spread over the other two."""
    ramp = np.clip((indices - centre[axis]) / reach, -1, 1).astype(np.float32)
    return ramp.reshape([-1 if other == axis else 1 for other in range(3)])


def centre_channel(
    shape: tuple[int, ...], spacing: tuple[float, ...], reach: float, indices: list[np.ndarray]
) -> np.ndarray:
    """From 1 in the middle of a scan of this shape to 0 at `reach`, for the `indices` along each axis."""
    offsets = [(own - (side - 1) / 2) * step for own, side, step in zip(indices, shape, spacing, strict=True)]
    distances = np.sqrt(sum(offset**2 for offset in np.ix_(*offsets)))
    return (1 - distances / reach).clip(min=0).astype(np.float32)
