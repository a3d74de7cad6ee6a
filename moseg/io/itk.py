"""NRRD, MHA and single DICOM files, through SimpleITK."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from moseg.io.volume import Volume, affine_from, require_size

sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_itk(path: Path) -> tuple[Volume, dict[str, str]]:
    """The volume and the header's fields."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    require_size(path, (*reader.GetSize(), reader.GetNumberOfComponents()))
    image = reader.Execute()
    n = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
    data = sitk.GetArrayFromImage(image).T  # components first, if there are any
    data = np.moveaxis(data, -1, 0) if n == 4 else data.reshape(-1, *(*image.GetSize(), 1)[:3])
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return Volume(data, affine_from(axes[:3, :3], np.array(image.GetOrigin()[:3]))), fields
