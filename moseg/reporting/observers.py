"""How the observers differ, in plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage, stats


@dataclass(frozen=True)
class Difference:
    """Between two observers in one case, with every label counted as marked. Sizes are shares of the scan."""

    dice: float
    sizes: tuple[float, float]
    shift: np.ndarray  # (3,): of the second's centre from the first's, in voxels
    at_edge: float  # the share of the scan where they disagree within two voxels of what both marked
    disputed: float  # the share where they disagree at all


def dice(a: np.ndarray, b: np.ndarray) -> float:
    """1 if both are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return 2 * np.count_nonzero(a & b) / total if total else 1.0


def differences(masks: np.ndarray) -> list[Difference]:
    """For each pair of observers."""
    boxes = ndimage.find_objects(masks.any(0).view(np.uint8))
    marked, size = masks[(slice(None), *(boxes[0] if boxes else [slice(1)] * 3))] > 0, masks[0].size
    found = []
    for a, b in combinations(marked, 2):
        shift = np.subtract(_centre(b), _centre(a)) if a.any() and b.any() else np.zeros(3)
        near = ndimage.maximum_filter(a & b, 5)
        found.append(
            Difference(
                dice(a, b), (a.sum() / size, b.sum() / size), shift, ((a ^ b) & near).sum() / size, (a ^ b).sum() / size
            )
        )
    return found


def _centre(mask: np.ndarray) -> list[float]:
    profiles = (mask.sum(axes) for axes in ((1, 2), (0, 2), (0, 1)))
    return [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]


def sentences(observers: Sequence[str], cases: Sequence[list[Difference]], groups: Sequence[int]) -> list[str]:
    """One for each pair."""
    patient = np.unique(groups, return_inverse=True)[1]

    def consistent(values: np.ndarray, least: float) -> bool:
        """Whether the patients' means lean one way, by a t-test at 5%, and by at least `least`."""
        means = np.bincount(patient, values) / np.bincount(patient)
        error = stats.sem(means) * stats.t.ppf(0.975, len(means) - 1) if len(means) > 1 else np.inf
        return bool(abs(means.mean()) > max(least, error))

    lines = []
    for k, (first, second) in enumerate(combinations(observers, 2)):
        pair = [case[k] for case in cases]
        sizes, shifts = np.array([one.sizes for one in pair]), np.array([one.shift for one in pair])
        gaps = (sizes[:, 1] - sizes[:, 0]) / sizes.mean(1).clip(min=1e-12)
        line = f"{first} and {second} agree at Dice {np.mean([one.dice for one in pair]):.2f}"
        if disputed := sum(one.disputed for one in pair):
            at_edge = sum(one.at_edge for one in pair) / disputed
            line += f"; {at_edge:.0%} of what they dispute lies along edges that both drew"
        if consistent(gaps, 0.02) and sizes.sum(0).min() > 0:
            more, less = (second, first) if gaps.mean() > 0 else (first, second)
            ratio, count = sizes.sum(0).max() / sizes.sum(0).min(), (gaps * gaps.mean() > 0).sum()
            lines.append(
                f"{line}. {more} marks {ratio:.2f} times as much as {less}, and more in {count} of {len(pair)} cases."
            )
        elif any(consistent(shift, 0.5) for shift in shifts.T):
            lines.append(
                f"{line}. They mark as much, but {np.linalg.norm(shifts.mean(0)):.1f} voxels apart on average."
            )
        else:
            lines.append(
                f"{line}. They show no consistent difference in size or position to learn, so expect masks that "
                "look alike."
            )
    return lines
