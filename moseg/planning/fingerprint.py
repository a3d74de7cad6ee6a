"""What planning needs to know of one case."""

from dataclasses import dataclass

import numpy as np
from nibabel.orientations import io_orientation

from moseg.cases.validation import Outlined
from moseg.planning.transforms import Orientation

_SAMPLE = 256


@dataclass(frozen=True)
class Fingerprint:
    shape: np.ndarray  # these two in the order of `Orientation.of(scan)`
    spacing: np.ndarray
    axes: np.ndarray  # the anatomical axis of each
    is_picture: bool
    lowest: np.ndarray  # of each channel
    inside: np.ndarray  # (channels, n): a sample of the values under the masks
    thickness: float  # the outlined volume over its surface, in the scan's units; 0 if nothing is outlined


def fingerprint(case: Outlined) -> Fingerprint:
    scan, marked = case.scan, case.masks.any(0)
    orientation, values = Orientation.of(scan), scan.data[:, marked]
    surface = sum(np.count_nonzero(np.diff(marked, axis=axis)) / scan.spacing[axis] for axis in range(3))
    return Fingerprint(
        orientation.ordered(scan.shape),
        orientation.ordered(scan.spacing),
        orientation.ordered(io_orientation(scan.placement)[:, 0]),
        scan.affine is None,
        np.fmin.reduce(scan.data, (1, 2, 3)),
        np.nan_to_num(values[:, :: values.shape[1] // _SAMPLE + 1].astype(np.float32), posinf=0, neginf=0),
        values.shape[1] / surface if surface else 0,
    )
