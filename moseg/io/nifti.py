"""NIfTI files, placed as ITK and so 3D Slicer place them."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from core.app.files import replacing
from moseg.io.volume import Volume, require_size, straightened
from moseg.portable.voxels import FLIP_XY

_MILLIMETRES = {1: 1000, 3: 0.001}  # by the code of the unit: metres and micrometres
_SCANNER = 1
_GEOMETRY = (
    "qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z",
    "sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units",
)  # fmt: skip


def read_nifti(path: Path) -> Volume:
    # ITK itself refuses or straightens a sheared affine; nibabel keeps it.
    image: Any = nibabel.load(path, mmap=False)
    require_size(path, image.shape)
    data = np.asanyarray(image.dataobj)
    data = data.astype(np.float32 if data.dtype.kind == "f" else data.dtype.newbyteorder("="), copy=False)
    channels = np.moveaxis(data.reshape(*(*data.shape, 1, 1)[:3], -1, order="F"), -1, 0)
    unit = _MILLIMETRES.get(image.header["xyzt_units"] % 8, 1)
    to_lps = np.diag([unit, unit, unit, 1]) @ FLIP_XY
    return Volume(
        channels, to_lps @ _itk_affine(image.header), nifti_header=image.header, other_affine=to_lps @ image.affine
    )


def _itk_affine(header: Any) -> np.ndarray:
    """nibabel always prefers the sform. ITK does so only if its code says "scanner", and takes sizes from pixdim."""
    sizes = header["pixdim"][1:4]
    if not header["sform_code"]:
        return header.get_qform() if header["qform_code"] else FLIP_XY @ np.diag([*sizes, 1.0])
    sform = header.get_sform()
    lengths = np.linalg.norm(sform[:3, :3], axis=0)
    if not lengths.all():
        return header.get_qform() if header["qform_code"] else sform
    directions = sform[:3, :3] / lengths
    sheared = not np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    if header["qform_code"] and (header["sform_code"] != _SCANNER or sheared):
        qform = header.get_qform()
        # A qform can hold no shear, so beside a sheared sform with its origin it is only a rough copy.
        compared = np.s_[:, 3] if sheared else np.s_[:]
        return sform if np.allclose(qform[compared], sform[compared], atol=1e-3) else qform
    sizes_unset = (sizes == 1).all()
    if sheared or sizes_unset or np.allclose(lengths, sizes, rtol=1e-3):
        return sform
    return sform @ np.diag([*(sizes / lengths), 1])


def write_nifti(path: Path, values: np.ndarray, scan: Volume, slope: float = 1.0) -> None:
    """With a NIfTI scan's own geometry fields, so that every reader lays the two alike, and none of its text.

    Readers multiply the stored values by `slope`.
    """
    if (source := scan.nifti_header) is None:
        affine = FLIP_XY @ scan.placement
        image = nibabel.Nifti1Image(values, affine)
        image.set_qform(straightened(affine), "scanner")
        image.set_sform(affine, "scanner")
        image.header.set_xyzt_units("mm")
    else:
        image = nibabel.Nifti1Image(values.reshape(source.get_data_shape()[:3]), None)
        for field in _GEOMETRY:
            image.header[field] = source[field]
    image.header.set_slope_inter(slope, 0)
    with replacing(path) as partial:
        nibabel.save(image, partial)
