"""What SimpleITK reads: MHA, NRRD, and the geometry of DICOM images that have no position."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from moseg.io.volume import Volume, affine_from, require_size

_HEADER_BYTES = 2**20
_DATA_FILE = re.compile(rb"^(?:data ?file *:|ElementDataFile *=) *(.+?) *\r?$", re.IGNORECASE | re.MULTILINE)


def read_itk(path: Path) -> Volume:
    with _opened(path) as reader:
        require_size(path, (*reader.GetSize(), reader.GetNumberOfComponents()))
        image = reader.Execute()
    data = sitk.GetArrayFromImage(image).T  # components first, if there are any
    data = np.moveaxis(data, -1, 0) if image.GetDimension() == 4 else data.reshape(-1, *(*image.GetSize(), 1)[:3])
    return Volume(data, _affine(image))


def itk_affine(path: Path) -> np.ndarray:
    """From the header alone."""
    with _opened(path) as reader:
        return _affine(reader)


@contextmanager
def _opened(path: Path) -> Iterator[sitk.ImageFileReader]:
    with _under_ascii_name(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        yield reader


@contextmanager
def _under_ascii_name(path: Path) -> Iterator[Path]:
    """On Windows, SimpleITK opens no other path. Such a file is read from a copy, with its data file if any."""
    if str(path).isascii():
        yield path
        return
    # The temporary folder lies under the user's name, which need not be ASCII either.
    parent = None if tempfile.gettempdir().isascii() else os.environ.get("PUBLIC")
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        copy = Path(folder, f"scan{path.suffix if path.suffix.isascii() else ''}")
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        named = _DATA_FILE.search(header)
        if named is None or named[1].upper() == b"LOCAL":
            yield Path(shutil.copyfile(path, copy))
        elif (data := path.parent / os.fsdecode(named[1])).is_file():
            shutil.copyfile(data, Path(folder, "data.raw"))
            copy.write_bytes(header[: named.start(1)] + b"data.raw" + header[named.end(1) :])
            yield copy
        else:  # a list or a pattern of files
            yield path


def _affine(image: sitk.Image | sitk.ImageFileReader) -> np.ndarray:
    n = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
    return affine_from(axes[:3, :3], np.array(image.GetOrigin()[:3]))
