"""Small NIfTI files on an oblique grid, and masks read onto them."""

from pathlib import Path

import nibabel
import numpy as np

from moseg.cases.tones import codes
from moseg.io.masks import read_mask

SHAPE = (32, 26, 22)
OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, 0.1, -0.2) * [0.8, 0.9, 2], [5, -7, 30])


def nifti(name, data, affine=OBLIQUE):
    nibabel.save(nibabel.Nifti1Image(data, affine), name)
    return Path(name)


def mask_of(path, scan, *structures):
    return codes(read_mask(Path(path), scan, structures))


def moved(*offset, scale=1):
    return OBLIQUE @ nibabel.affines.from_matvec(np.eye(3) * scale, offset)
