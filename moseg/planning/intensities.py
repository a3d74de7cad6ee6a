"""Choosing how a channel is normalised, from the training scans' values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from moseg.portable.normalising import finite_sample, robust_scale

_INSIDE_SAMPLE = 256
_STRAYS = 1e-4  # of the voxels at each end do not count as a scan's range,
_LEAST_STRAYS = 4  # and at least so many
_LEAST_AIR = 0.001  # of a CT
_WINDOW_MARGIN = 0.25  # of the object's range of values,
_LEAST_MARGIN = 50  # and at least so many Hounsfield units
# A value is wild at twice the training scans' usual range, in robust units
_HEADROOM = 2.0
_LEAST_LIMIT = 1.5
_AIR = -8200, -900  # Hounsfield units: air, and the padding that scanners put round it


@dataclass(frozen=True)
class Intensities:
    """What planning needs of one channel of one case."""

    has_air: bool
    inside: np.ndarray  # a sample of the values under the masks
    extremes: tuple[float, float]  # of the scan and of what is outlined, in robust units


def measure(channel: np.ndarray, marked: np.ndarray) -> Intensities:
    sample = np.sort(finite_sample(channel))
    inside = channel[marked]
    inside = inside[:: len(inside) // _INSIDE_SAMPLE + 1].astype(np.float32)
    inside = inside[np.isfinite(inside)]
    stray = min(max(round(_STRAYS * len(sample)), _LEAST_STRAYS), (len(sample) - 1) // 2)
    ends = [sample[stray], sample[-1 - stray], *(np.percentile(inside, [5, 95]) if len(inside) else [])]
    centre, scale = robust_scale(sample)
    return Intensities(has_air(sample), inside, (float(min(ends) - centre) / scale, float(max(ends) - centre) / scale))


def has_air(sample: np.ndarray) -> bool:
    """Air at about -1000 marks Hounsfield units."""
    return bool(((sample >= _AIR[0]) & (sample <= _AIR[1])).mean() > _LEAST_AIR and np.median(sample) >= _AIR[0])


def ct_window(cases: Sequence[Intensities]) -> tuple[float, ...]:
    """Low, high, mean and deviation. In CT the absolute values matter."""
    inside = np.concatenate([case.inside for case in cases])
    low, high = np.percentile(inside, [0.5, 99.5]).tolist()
    # The margin keeps the object's edge apart from what surrounds it.
    margin = max(_WINDOW_MARGIN * (high - low), _LEAST_MARGIN)
    return low - margin, high + margin, float(inside.clip(low, high).mean()), (high - low + 2 * margin) / 4


def outlier_limits(cases: Sequence[Intensities]) -> tuple[float, float]:
    """In robust units. A few training scans with wild voxels of their own do not move them."""
    lows, highs = np.array([case.extremes for case in cases]).T
    low, high = np.quantile(lows, 0.25, method="higher"), np.quantile(highs, 0.75, method="lower")
    return min(_HEADROOM * float(low), -_LEAST_LIMIT), max(_HEADROOM * float(high), _LEAST_LIMIT)
