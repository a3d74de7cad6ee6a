"""A scan's own files, tidied so that a SEG or an RTSTRUCT can refer to them and carry their patient and study."""

import re

from pydicom import Dataset

from moseg.io.dicom.files import read_dataset
from moseg.io.volume import Volume

DESCRIPTION = "moseg masks, for research only"
# These must be present but may be empty; anonymisers often drop them.
INHERITED = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip
# Anonymisers also write values that the standard forbids, such as a sex of U or a date of 00000000.
_DATE = r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_ALLOWED = {
    "PatientSex": "[MFO]",
    "PatientBirthDate": _DATE,
    "StudyDate": _DATE,
    "StudyTime": r"([01]\d|2[0-3])([0-5]\d){0,2}(\.\d{1,6})?",
}


def source_headers(scan: Volume) -> list[Dataset]:
    """One for each file, in the order of the slices."""
    assert scan.series is not None
    headers = [read_dataset(file, pixels=False) for file in dict.fromkeys(one.file for one in scan.series.slices)]
    for header in headers:
        for keyword in INHERITED:
            value = str(header.get(keyword) or "")
            setattr(header, keyword, value if re.fullmatch(_ALLOWED.get(keyword, ".*"), value) else "")
    return headers
