"""Between a scan's own grid and the one that the network works on."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_ALIASING = 1.5  # the shrinking from which linear interpolation skips voxels


def resample(data: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`(channels, x, y, z)` floats over the same extent in another number of voxels."""
    if data.shape[1:] == shape:
        return data
    # Averaging first keeps thin structures and noise from aliasing in a much smaller grid.
    averaged = tuple(new if old > _ALIASING * new else old for old, new in zip(data.shape[1:], shape, strict=True))
    if averaged != data.shape[1:]:
        data = F.adaptive_avg_pool3d(data, averaged)  # type: ignore[arg-type]
    return data if data.shape[1:] == shape else F.interpolate(data[None], shape, mode="trilinear")[0]


def resample_classes(classes: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    """`(observers, x, y, z)`: in each new voxel, the class with the largest fraction."""
    labels = torch.from_numpy(classes.copy())
    if labels.shape[1:] == shape:
        return labels
    best = resample((labels == 0).float(), shape)
    result = labels.new_zeros(len(labels), *shape)
    for label in range(1, int(labels.max()) + 1):
        fraction = resample((labels == label).float(), shape)
        result.masked_fill_(fraction > best, label)
        best = best.maximum(fraction)
    return result
