"""Reading scans. A file format is one reader and one row of `READERS`."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from PIL import ExifTags, Image, ImageSequence
from pydicom.errors import InvalidDicomError

from core.app.errors import InputError
from moseg.io.dicom import read_dicom
from moseg.io.itk import read_itk
from moseg.io.suffixes import PICTURE_SUFFIXES
from moseg.io.volume import FLIP_XY, Volume, require_size

_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, SyntaxError, AttributeError, KeyError, zlib.error,
    ImageFileError, HeaderDataError, InvalidDicomError, Image.DecompressionBombError,
)  # fmt: skip


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Orientation the readers' own errors into one that names the file."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Correct the path; in a table it is relative to the table.")
    try:
        yield
    except _DAMAGE as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1][:160]
        raise InputError(
            f"{path} cannot be read ({cause}). Copy it again, or export it as NIfTI, NRRD, MHA, DICOM, PNG or TIFF."
        ) from error


def read_scan(paths: Sequence[Path]) -> Volume:
    """The channels of all the files together. They must share one grid."""
    first, *others = volumes = [read_volume(path) for path in paths]
    for path, other in zip(paths[1:], others, strict=True):
        if other.shape != first.shape or not np.allclose(other.placement, first.placement, atol=1e-2):
            raise InputError(
                f"{path} is not on the grid of {paths[0]}. Register and resample the channels to one grid."
            )
    return replace(first, data=np.concatenate([volume.data for volume in volumes])) if others else first


def read_volume(path: Path) -> Volume:
    with opening(path):
        name = "" if path.is_dir() else path.name.lower()
        volume = next((read for suffixes, read in READERS.items() if name.endswith(suffixes)), read_dicom)(path)
        if volume.data.ndim != 4 or volume.data.dtype.kind not in "biuf":
            raise InputError(f"{path} does not hold a 2D or 3D image of real numbers. Export one image from it.")
        if not abs(np.linalg.det(volume.placement)) > 0:
            raise InputError(
                f"{path} has a voxel size of 0 or no valid orientation. Export it again with its geometry."
            )
        return volume


def _read_nifti(path: Path) -> Volume:
    # ITK refuses or straightens a sheared affine; nibabel keeps it.
    image: Any = nibabel.load(path, mmap=False)
    require_size(path, image.shape)
    data = np.asanyarray(image.dataobj)
    data = data.astype(np.float32 if data.dtype.kind == "f" else data.dtype.newbyteorder("="), copy=False)
    millimetres = {"meter": 1000, "micron": 0.001}.get(image.header.get_xyzt_units()[0], 1)
    affine = np.diag([millimetres] * 3 + [1]) @ FLIP_XY @ image.affine
    return Volume(np.moveaxis(data.reshape(*(*data.shape, 1, 1)[:3], -1, order="F"), -1, 0), affine)


def picture_frames(path: Path) -> list[Image.Image]:
    """A TIFF's pages are slices; of any other picture only the first frame counts."""
    with Image.open(path) as picture:
        stack = picture.format == "TIFF"
        require_size(path, (*picture.size, getattr(picture, "n_frames", 1) if stack else 1))
        if picture.getexif().get(ExifTags.Base.Orientation, 1) not in (0, 1):
            raise InputError(
                f"{path} has an EXIF rotation, which some outlining tools apply and others ignore, so a mask "
                "could be misaligned. Save it upright as PNG."
            )
        return [frame.copy() for frame in ImageSequence.Iterator(picture)] if stack else [picture.copy()]


def _read_picture(path: Path) -> Volume:
    with Image.open(path) as picture:
        deep_colour = picture.mode.startswith("RGB") and ";16" in str(picture.tile[:1])
    frames = picture_frames(path)
    if deep_colour:  # Pillow would keep only the high byte
        return Volume(read_itk(path)[0].data[:3])
    planes = [
        frame if len(frame.getbands()) == 1 and frame.mode not in "P1" else frame.convert("RGB") for frame in frames
    ]
    data = np.stack([np.atleast_3d(np.asarray(plane)) for plane in planes]).T
    data = data.astype(data.dtype.newbyteorder("="), copy=False)
    return Volume(data[:1] if (data == data[:1]).all() else data)


READERS: dict[tuple[str, ...], Callable[[Path], Volume]] = {
    (".nii", ".nii.gz"): _read_nifti,
    (".nrrd", ".nhdr", ".mha", ".mhd"): lambda path: read_itk(path)[0],
    PICTURE_SUFFIXES: _read_picture,
}
