"""What SimpleITK reads: MHA, NRRD, and the geometry of DICOM images that have no position."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from moseg.io.volume import Volume, affine_from, require_size

sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_itk(path: Path) -> Volume:
    reader = _opened(path)
    require_size(path, (*reader.GetSize(), reader.GetNumberOfComponents()))
    image = reader.Execute()
    data = sitk.GetArrayFromImage(image).T  # components first, if there are any
    data = np.moveaxis(data, -1, 0) if image.GetDimension() == 4 else data.reshape(-1, *(*image.GetSize(), 1)[:3])
    return Volume(data, _affine(image))


def itk_affine(path: Path) -> np.ndarray:
    """From the header alone."""
    return _affine(_opened(path))


def _opened(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _affine(image: sitk.Image | sitk.ImageFileReader) -> np.ndarray:
    n = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
    return affine_from(axes[:3, :3], np.array(image.GetOrigin()[:3]))
