"""The input channels that tell the network on which side of the body a voxel lies."""

import numpy as np
from scipy import ndimage

_COARSE = 64  # voxels along each axis for finding the body


def body_centre(image: np.ndarray) -> np.ndarray:
    """Of all that is brighter than air, in voxels. Patients do not lie in the middle of the scan."""
    steps = np.array([length // _COARSE + 1 for length in image.shape])
    coarse = image[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32)
    low, high = np.percentile(coarse, [1, 99])
    return np.array(ndimage.center_of_mass(coarse >= low + 0.15 * (high - low))) * steps


def side_channel(axis: int, reach: float, centre: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """From -1 to 1 across the midline, for `indices` along the axis; shaped to spread over the other two."""
    ramp = np.clip((indices - centre[axis]) / reach, -1, 1).astype(np.float32)
    return ramp.reshape([-1 if other == axis else 1 for other in range(3)])
