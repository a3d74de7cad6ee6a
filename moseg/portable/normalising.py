"""Normalising a scan's values, so that a few wild voxels change nothing for the rest."""

import numpy as np
import torch
from torch import Tensor

_SAMPLE = 2**17  # voxels from which quantiles are taken
_MOST_COUNTED = 2**22  # voxels; selecting makes a copy, so a larger scan with wild voxels is sampled


def finite_sample(channel: np.ndarray) -> np.ndarray:
    if channel.size > _SAMPLE:
        channel = channel[
            np.unravel_index(np.random.default_rng(0).integers(channel.size, size=_SAMPLE), channel.shape)
        ]
    sample = channel.astype(np.float32).ravel()
    finite = sample[np.isfinite(sample)]
    return finite if len(finite) else np.zeros(1, np.float32)


def apply_window(channel: Tensor, window: tuple[float, ...]) -> None:
    low, high, mean, deviation = window
    channel.clamp_(low, high).sub_(mean).div_(deviation)


def apply_z_score(channel: Tensor, limits: tuple[float, ...] | None) -> None:
    """Voxels beyond the limits are clipped to them, and count for neither the mean nor the deviation."""
    counted = channel
    if limits:
        centre, scale = robust_scale(finite_sample(channel.numpy()))
        low, high = (centre + limit * scale for limit in limits)
        least, most = channel.aminmax()
        if least < low or most > high:
            sample = channel.flatten()[:: channel.numel() // _MOST_COUNTED * 2 + 1]
            counted = sample[(sample >= low) & (sample <= high)]
            channel.clamp_(low, high)
    deviation, mean = map(float, torch.std_mean(counted, correction=0))
    channel.sub_(mean).div_(deviation or 1.0)


def robust_scale(sample: np.ndarray) -> tuple[float, float]:
    """The median and the range from the 2nd to the 98th percentile, without a background of one lowest value."""
    floor = np.quantile(sample, 0.005, method="lower")
    above = sample[sample > floor]
    if len(above) < max(0.001 * len(sample), 50):  # too few to tell from strays
        above = sample
    low, centre, high = np.percentile(above, [2, 50, 98]).tolist()
    return centre, (high - low) or float(centre - floor) or float(np.ptp(sample)) or 1.0
