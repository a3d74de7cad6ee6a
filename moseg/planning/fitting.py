"""Whether a network that was built to a plan can take a scan at all."""

from math import prod
from pathlib import Path

from core.app.errors import InputError
from moseg.io.volume import NO_NUMBERS, Volume
from moseg.portable.plan import Plan
from moseg.settings import MAX_VOXELS


class UnlikeScanError(InputError):
    """A scan is sound, but not of the kind that the run learnt from."""


def require_fits(plan: Plan, scan: Volume, path: Path) -> None:
    if len(scan.data) != plan.channels and not plan.can_recolour(scan):
        raise UnlikeScanError(
            f"{path} has {len(scan.data)} channels but the run was trained on {plan.channels}. "
            "Give the same channels; several files go in a table's image columns."
        )
    if scan.affine is None and not plan.pictures:
        raise UnlikeScanError(
            f"{path} has no voxel size, but the run was trained in millimetres. Give NIfTI, NRRD or DICOM."
        )
    if plan.dims == 3 and 1 in scan.shape:
        raise UnlikeScanError(
            f"{path} is a single slice but the run was trained on volumes. Give the whole volume or series."
        )
    if not scan.has_numbers:
        raise UnlikeScanError(f"{path} {NO_NUMBERS}")
    if prod(plan.working_shape(scan)) > MAX_VOXELS:
        raise UnlikeScanError(
            f"{path} would be too large at the run's spacing. Check its voxel size, {scan.spacing.round(3)} mm."
        )
