"""How two observers differ on the cases that both outlined."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage

from moseg.reporting import estimates
from moseg.reporting.overlap import box_round, dice

# Worth a word: as a fraction of the size, and in voxels
_LEAST_GAP = 0.02
_LEAST_SHIFT = 0.5


@dataclass(frozen=True)
class Difference:
    """In one case, with every label counted as marked."""

    dice: float
    sizes: tuple[float, float]  # as fractions of the scan
    shift: np.ndarray  # (3,): of the second's centre from the first's, in voxels


Shared = Sequence[tuple[int, Difference]]  # each case's patient, and the difference there


def differences(masks: np.ndarray) -> list[Difference]:
    """For each pair of observers."""
    box = box_round(masks.max(0) > 0)
    marked = np.stack([mask[box] for mask in masks]) > 0
    sizes = [np.count_nonzero(mask) / masks[0].size for mask in marked]
    centres = [_centre(mask) if mask.any() else np.full(3, np.nan) for mask in marked]
    return [
        Difference(dice(marked[a], marked[b]), (sizes[a], sizes[b]), np.nan_to_num(centres[b] - centres[a]))
        for a, b in combinations(range(len(marked)), 2)
    ]


def _centre(mask: np.ndarray) -> np.ndarray:
    return np.array([ndimage.center_of_mass(mask.sum(axes))[0] for axes in ((1, 2), (0, 2), (0, 1))])


def mean_dice(shared: Shared) -> float:
    return float(np.mean([one.dice for _, one in shared]))


def sentence(first: str, second: str, shared: Shared) -> str:
    groups = np.array([group for group, _ in shared])
    sizes = np.array([one.sizes for _, one in shared])
    shifts = np.array([one.shift for _, one in shared])
    gaps = (sizes[:, 1] - sizes[:, 0]) / sizes.mean(1).clip(min=1e-12)

    def consistent(values: np.ndarray, least: float) -> bool:
        mean = estimates.mean(values, groups)
        return mean is not None and mean.excludes(0) and abs(mean.value) > least

    line = f"{first} and {second} agree at Dice {mean_dice(shared):.2f}."
    if consistent(gaps, _LEAST_GAP) and sizes.sum(0).min() > 0:
        more, less = (second, first) if gaps.mean() > 0 else (first, second)
        ratio = sizes.sum(0).max() / sizes.sum(0).min()
        count = (gaps * gaps.mean() > 0).sum()
        return f"{line} {more} marks {ratio:.2f} times as much as {less}, and more in {count} of {len(shared)} cases."
    if any(consistent(shift, _LEAST_SHIFT) for shift in shifts.T):
        return f"{line} They mark as much, but {np.linalg.norm(shifts.mean(0)):.1f} voxels apart on average."
    return f"{line} They show no consistent difference in size or position to learn, so expect masks that look alike."
