"""Reading scans. A file format is one reader and one row of `READERS`."""

import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from PIL import Image
from pydicom.errors import BytesLengthException, InvalidDicomError

from core.app.errors import InputError
from moseg.io.alignment import align_channel
from moseg.io.dicom.identity import conflict
from moseg.io.dicom.series import read_dicom
from moseg.io.itk import read_itk
from moseg.io.nifti import read_nifti
from moseg.io.nrrd import read_nrrd
from moseg.io.pictures import read_pixels
from moseg.io.suffixes import PICTURE_SUFFIXES
from moseg.io.volume import Volume

READERS: dict[tuple[str, ...], Callable[[Path], Volume]] = {
    (".nii", ".nii.gz"): read_nifti,
    (".nrrd", ".nhdr"): read_nrrd,
    (".mha", ".mhd"): read_itk,
    PICTURE_SUFFIXES: lambda path: Volume(read_pixels(path).shown()),
}
DAMAGE = (
    OSError, EOFError, ValueError, TypeError, RuntimeError, SyntaxError, AttributeError, LookupError, zlib.error,
    struct.error, ImageFileError, HeaderDataError, InvalidDicomError, BytesLengthException,
    Image.DecompressionBombError,
)  # fmt: skip


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn the readers' own errors into one that names the file."""
    try:
        if not path.exists():
            raise InputError(
                f"{path}: there is no such file. Correct the path; in a table it is relative to the table."
            )
        yield
    except DAMAGE as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1][:160]
        raise InputError(
            f"{path} cannot be read ({cause}). Copy it again, or export it as NIfTI, NRRD, MHA, DICOM, PNG or TIFF."
        ) from error


def read_scan(paths: Sequence[Path]) -> Volume:
    """The channels of all the files together, on the grid of the first."""
    first = read_volume(paths[0])
    channels = [first.data]
    for path in paths[1:]:
        other = read_volume(path)
        if first.series and other.series and (cause := conflict(other.series.identity, first.series.identity)):
            raise InputError(
                f"{path} is of {cause} than {paths[0]}. Check the case's files; to use it, register it and save it "
                "as NIfTI."
            )
        channels.append(align_channel(other, first, path))
    return replace(first, data=np.concatenate(channels)) if len(channels) > 1 else first


def read_volume(path: Path) -> Volume:
    with opening(path):
        name = "" if path.is_dir() else path.name.lower()
        volume = next((read for suffixes, read in READERS.items() if name.endswith(suffixes)), read_dicom)(path)
        if volume.data.ndim != 4 or volume.data.dtype.kind not in "biuf" or not volume.data.size:
            raise InputError(f"{path} does not hold a 2D or 3D image of real numbers. Export one image from it.")
        if not abs(np.linalg.det(volume.placement)) > 0:
            raise InputError(
                f"{path} has a voxel size of 0 or no valid orientation. Export it again with its geometry."
            )
        return replace(volume, path=path)
