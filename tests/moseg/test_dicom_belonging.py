"""An outline or a channel must be of its scan's patient and examination."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from small_series import SERIES, VOXELS, block, mask_of, square
from synthetic_dicom import (
    OBLIQUE,
    header_of,
    write_rtstruct,
    write_seg,
    write_series,
)

import moseg
from core.app.errors import InputError
from moseg.io.scans import read_scan
from moseg.portable.voxels import FLIP_XY

OTHER_FRAME = {"FrameOfReferenceUID": "1.2.3", "SeriesInstanceUID": "1.2.4"}


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (OTHER_FRAME | {"PatientID": "QL84"}, "another patient"),
        ({"PatientID": "QL84", "SeriesInstanceUID": "1.2.4"}, "another patient"),
        (OTHER_FRAME, "another examination"),
        (OTHER_FRAME | {"PatientID": ""}, "another examination"),
        ({"SeriesInstanceUID": "1.2.4", "PatientID": "zx0081"}, None),
    ],
    ids=["other patient", "anonymiser's one frame", "other study", "no ID", "other series in one frame"],
)
def test_an_outline_must_belong_to_its_scan(tags, message):
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {"GTV": [(3, square(2, 9))]}, **tags)
    write_seg("seg", SERIES, block((2, 10), (2, 10), 3), **tags)
    for name in ("rs", "seg"):
        if message:
            with pytest.raises(InputError, match=f"{name} is of {message}"):
                mask_of(name)
        else:
            assert mask_of(name).sum() == 64


def test_beside_a_nifti_scan_two_patients_outlines_show_each_other_up():
    nibabel.save(nibabel.Nifti1Image(VOXELS.astype(np.int16), FLIP_XY @ OBLIQUE), "scan.nii")
    for name, tags in [("a.dcm", {}), ("b.dcm", OTHER_FRAME | {"PatientID": "QL84"})]:
        write_rtstruct(name, write_series(Path(name[0]), VOXELS), {"GTV": [(3, square(2, 9))]}, **tags)
    Path("cases.csv").write_text("case,image,a,b\nc,scan.nii,a.dcm,b.dcm")
    assert "b.dcm is of another patient than a.dcm" in moseg.check("cases.csv").problems[0]


def test_channels_must_be_of_one_examination():
    first = header_of(write_series(SERIES, VOXELS))
    write_series(Path("adc"), VOXELS, FrameOfReferenceUID=first.FrameOfReferenceUID)
    assert len(read_scan([SERIES, Path("adc")]).data) == 2
    with pytest.raises(InputError, match="other is of another patient"):
        read_scan([SERIES, write_series(Path("other"), VOXELS, PatientID="QL84")])
