"""What a run's training scans were like by their headers, and how a new scan differs from that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from moseg.io.volume import Volume
from moseg.planning.fingerprint import Fingerprint, colour_of
from moseg.planning.intensities import has_air
from moseg.portable.normalising import finite_sample
from moseg.portable.plan import Plan

# Each is a factor beyond the training scans' own range.
_PICTURE_SIZE = 2.5  # a picture's size is the only sign of its scale
# A wider field of view still shows the structure; a much narrower one may not
_SMALLER = 3.0
_LARGER = 5.0
_COARSER = 4.0  # 1 mm and 3 mm slices are one protocol in many clinics
_RESCALED = 1.6  # voxels and extent that grow or shrink together mean a wrong header, or another anatomy
_LOST_HEADER = 1.1
_SAME_EXTENT = 1.05
_UNSPECIFIC = ("", "OT", "SC")
_SAME_MODALITY = {"CR": "DX", "RG": "DX"}


@dataclass(frozen=True)
class Domain:
    kinds: tuple[str, ...]
    modalities: tuple[str, ...]  # empty unless DICOM named one for every scan
    has_air: bool  # in the first channel of any scan
    colours: tuple[str, ...]  # see `colour_of`
    default_geometry: bool  # in any scan
    spacings: tuple[tuple[float, ...], ...]  # the least and the greatest, along each of the network's axes
    extents: tuple[tuple[float, ...], ...]

    @staticmethod
    def of(prints: Sequence[Fingerprint], plan: Plan) -> "Domain":
        spacings, extents = np.array([_sizes(one.grid, plan) for one in prints]).swapaxes(0, 1)
        modalities = {_SAME_MODALITY.get(one.modality, one.modality) for one in prints}
        return Domain(
            kinds=tuple(sorted({_kind(one.grid) for one in prints})),
            modalities=() if modalities & set(_UNSPECIFIC) else tuple(sorted(modalities)),
            has_air=any(one.is_ct(0) for one in prints),
            colours=tuple(sorted({one.colour for one in prints})),
            default_geometry=any(one.grid.has_default_geometry for one in prints),
            spacings=(tuple(spacings.min(0).tolist()), tuple(spacings.max(0).tolist())),
            extents=(tuple(extents.min(0).tolist()), tuple(extents.max(0).tolist())),
        )

    def differences(self, scan: Volume, plan: Plan) -> list[str]:
        """Each as a clause. Empty unless the scan is far outside."""
        if _kind(scan) == "volume" and "volume" not in self.kinds:
            return [f"it is a volume of {min(scan.shape)} slices, and they were single images"]
        return self._modality_differences(scan) + self._size_differences(scan, plan)

    def is_framed_alike(self, scan: Volume, plan: Plan) -> bool:
        return bool((_either_way(_beyond(_sizes(scan, plan)[1], self.extents)) < _SAME_EXTENT).all())

    def _modality_differences(self, scan: Volume) -> list[str]:
        modality = _SAME_MODALITY.get(scan.modality, scan.modality)
        if self.modalities and modality not in (*self.modalities, *_UNSPECIFIC):
            return [f"it is {scan.modality}, and they were {' or '.join(self.modalities)}"]
        if not self.has_air and has_air(finite_sample(scan.data[0])):
            return ["it has the values of a CT, with air at -1000, and they did not"]
        colour = colour_of(scan)
        if {colour, *self.colours} == {"grey", "coloured"} and len(self.colours) == 1:
            return [f"it is {colour}, and they were {self.colours[0]}"]
        return []

    def _size_differences(self, scan: Volume, plan: Plan) -> list[str]:
        spacing, extent = _sizes(scan, plan)
        coarser = _beyond(spacing, self.spacings)
        larger = _beyond(extent, self.extents)
        voxels = f"its voxels are {_by(spacing)} mm, and theirs were {_range(self.spacings)}"
        covers = f"it covers {_by(extent)} {'px' if plan.pictures else 'mm'}, and they covered {_range(self.extents)}"
        if plan.centre_reach and not self.is_framed_alike(scan, plan):
            return [f"{covers} as crops with the structure in the middle"]
        if plan.pictures:
            return [covers] if (_either_way(larger) > _PICTURE_SIZE).any() else []
        if scan.has_default_geometry and not self.default_geometry and (_either_way(coarser) > _LOST_HEADER).any():
            return [f"it seems to have lost its header: {voxels}"]
        together = (coarser > 1) == (larger > 1)
        rescaled = together & (_either_way(coarser) > _RESCALED) & (_either_way(larger) > _RESCALED)
        if rescaled.any():
            return [voxels, covers]
        found = [voxels] if (coarser > _COARSER).any() else []
        return [*found, covers] if ((larger > _LARGER) | (larger < 1 / _SMALLER)).any() else found


def _kind(scan: Volume) -> str:
    return "image" if 1 in scan.shape else "volume"


def _sizes(scan: Volume, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The spacing and the extent along the network's axes."""
    shape, spacing = (values[: plan.dims] for values in plan.oriented_grid(scan))
    return spacing, spacing * shape


def _beyond(values: np.ndarray, bounds: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """The factor by which each value is over or under its range, and 1 within it."""
    least, greatest = bounds
    return values / values.clip(least, greatest)


def _either_way(ratios: np.ndarray) -> np.ndarray:
    return np.maximum(ratios, 1 / ratios)


def _by(values: Sequence[float] | np.ndarray) -> str:
    return " x ".join(f"{value:.3g}" if value < 100 else f"{value:.0f}" for value in values)


def _range(bounds: tuple[tuple[float, ...], ...]) -> str:
    return " to ".join(dict.fromkeys(map(_by, bounds)))
