"""Crops that are cut round a finding, as a detector or a click gives them.

There the task is to outline the thing in the middle, and not its look-alikes beside it. A network cannot tell where
the middle is, so it gets a further input channel that says so.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Positioning a patient does not bring so small a structure so near the middle so often. Only cutting round it does.
_LEAST_CASES = 30
_NEARLY_ALL = 0.9
_NEAR = 0.03  # of the scan's longest side: from its middle to the outline
_SMALL = 0.1  # of that side: from its middle to the far end of the usual outline
_COVERED = 0.99  # of the outlines lie within the channel's reach


@dataclass(frozen=True)
class Radii:
    """From a scan's middle, in its own units."""

    nearest: float
    farthest: float
    extent: tuple[float, ...]  # of the scan


def radii_of(marked: np.ndarray, spacing: np.ndarray) -> Radii | None:
    if not marked.any():
        return None
    distances = np.linalg.norm((np.argwhere(marked) - (np.array(marked.shape) - 1) / 2) * spacing, axis=1)
    extent = np.sort(marked.shape * spacing * np.greater(marked.shape, 1))
    return Radii(float(distances.min()), float(distances.max()), tuple(extent.round().tolist()))


def centre_reach(cases: Sequence[Radii | None]) -> float:
    """How far from the middle the outlines go, if the scans are such crops, and otherwise 0."""
    outlined = [case for case in cases if case]
    if len(outlined) < _LEAST_CASES or len({case.extent for case in outlined}) > 1:
        return 0
    side = outlined[0].extent[-1]
    nearest, farthest = np.array([(case.nearest, case.farthest) for case in outlined]).T
    is_centred = np.quantile(nearest, _NEARLY_ALL) <= _NEAR * side and np.median(farthest) <= _SMALL * side
    return float(np.quantile(farthest, _COVERED)) if is_centred else 0
