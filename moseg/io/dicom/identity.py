"""Whose a DICOM file is, and whether an outline belongs to a scan."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from core.app.errors import InputError
from moseg.io.volume import Identity

_OTHER_IDENTIFIERS = ("OtherPatientIDs", "OtherPatientNames", "PatientBirthName", "PatientBirthDate", "AccessionNumber")


def identity_of(headers: Sequence[Dataset]) -> Identity:
    """Of a series' files, or of one SEG or RTSTRUCT."""
    first = headers[0]
    images = {first.get("SeriesInstanceUID"), *(header.get("SOPInstanceUID") for header in headers)}
    frames = {first.get("FrameOfReferenceUID")}
    if first.get("Modality") == "SEG":
        images = {series.get("SeriesInstanceUID") for series in first.get("ReferencedSeriesSequence", [])}
    elif first.get("Modality") == "RTSTRUCT":
        references = first.get("ReferencedFrameOfReferenceSequence", [])
        frames |= {reference.get("FrameOfReferenceUID") for reference in references}
        frames |= {roi.get("ReferencedFrameOfReferenceUID") for roi in first.get("StructureSetROISequence", [])}
        images = {
            series.get("SeriesInstanceUID")
            for reference in references
            for study in reference.get("RTReferencedStudySequence", [])
            for series in study.get("RTReferencedSeriesSequence", [])
        }
    others = [first.get(keyword) for keyword in _OTHER_IDENTIFIERS]
    others += [other.get("PatientID") for other in first.get("OtherPatientIDsSequence", [])]
    return Identity(
        patient_id=str(first.get("PatientID") or "").strip(),
        patient_name=str(first.get("PatientName") or "").strip(),
        other_identifiers=tuple(str(other) for other in others if other),
        frames_of_reference=frozenset(str(frame) for frame in frames if frame),
        images=frozenset(str(image) for image in images if image),
    )


def patient_key(patient: str) -> str:
    """Equal for two spellings of one ID, such as 007 and the 7 that a spreadsheet makes of it."""
    return " ".join(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", patient.casefold())) or patient


def conflict(one: Identity, other: Identity) -> str | None:
    """Why two files cannot lie in one patient's space, if they cannot."""
    # Anonymisers rename the patient in one file and not the other, but they do not make UIDs meet by chance.
    same_images = bool(one.images & other.images)
    same_frame = bool(one.frames_of_reference & other.frames_of_reference)
    other_frame = bool(one.frames_of_reference and other.frames_of_reference) and not same_frame
    both_named = one.patient_id and other.patient_id
    other_patient = both_named and patient_key(one.patient_id) != patient_key(other.patient_id)
    if other_patient and (other_frame or not same_images):
        return "another patient"
    return "another examination (its frame of reference differs)" if other_frame and not same_images else None


def require_drawn_on(outline: Identity, scan: Identity, path: Path) -> None:
    if cause := conflict(outline, scan):
        raise InputError(f"{path} is of {cause} than its scan. Give the series that it was drawn on.")
