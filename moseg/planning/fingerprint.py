"""What planning needs to know of one case."""

from dataclasses import dataclass

import numpy as np
from nibabel.orientations import io_orientation

from moseg.cases.validation import Outlined
from moseg.io.volume import Volume
from moseg.planning.centring import Radii, radii_of
from moseg.planning.intensities import Intensities, measure
from moseg.portable.readings import label_counts
from moseg.portable.voxels import Orientation

# Of the range of values between a pixel's channels, and of the picture
_SATURATED = 0.1
_COLOURED_AREA = 0.25


@dataclass(frozen=True)
class Fingerprint:
    shape: np.ndarray  # these two in the order of `Orientation.of(scan)`
    spacing: np.ndarray
    axes: np.ndarray  # the anatomical axis of each
    grid: Volume  # without its voxels
    modality: str  # DICOM's, or empty
    colour: str
    channels: list[Intensities]
    thickness: float  # the outlined volume over its surface, in the scan's units; 0 if nothing is outlined
    volumes: np.ndarray  # (outlines, labels), in `unit`
    unit: str
    radii: Radii | None

    def is_ct(self, channel: int) -> bool:
        """A crop may hold no air, so DICOM's word counts too."""
        return self.channels[channel].has_air or (channel == 0 and self.modality == "CT")


def colour_of(scan: Volume) -> str:
    """Either "grey" or "coloured"; or "unclear" for a faint tint, a few marks, or channels that are no colours."""
    if len(scan.data) == 1:
        return "grey"
    if len(scan.data) != 3 or scan.affine is not None:
        return "unclear"
    step = max(scan.shape) // 128 + 1
    pixels = np.nan_to_num(scan.data[:, ::step, ::step, ::step].astype(np.float32))
    coloured = np.ptp(pixels, axis=0) > _SATURATED * np.ptp(pixels)
    return "coloured" if coloured.mean() > _COLOURED_AREA else "unclear"


def fingerprint(case: Outlined, labels: int) -> Fingerprint:
    scan = case.scan
    marked = case.masks.max(0) > 0
    orientation = Orientation.of(scan)
    surface = sum(np.count_nonzero(np.diff(marked, axis=axis)) / scan.spacing[axis] for axis in range(3))
    size, unit = scan.voxel_size
    counts = [label_counts(outline, labels) for outline in case.outlines]
    return Fingerprint(
        shape=orientation.ordered(scan.shape),
        spacing=orientation.ordered(scan.spacing),
        axes=orientation.ordered(io_orientation(scan.placement)[:, 0]),
        grid=scan.grid,
        modality=scan.modality,
        colour=colour_of(scan),
        channels=[measure(channel, marked) for channel in scan.data],
        thickness=np.count_nonzero(marked) / surface if surface else 0,
        volumes=size * np.array(counts),
        unit=unit,
        radii=radii_of(marked, scan.spacing),
    )


def size_ranges(prints: list[Fingerprint]) -> tuple[str, tuple[tuple[float, ...], ...]]:
    """The first case's unit, and in it each label's least and greatest outline."""
    volumes = np.concatenate([one.volumes for one in prints if one.unit == prints[0].unit])
    return prints[0].unit, tuple(zip(volumes.min(0).tolist(), volumes.max(0).tolist(), strict=True))
