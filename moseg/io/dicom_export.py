"""DICOM SEG and RTSTRUCT files that refer to the source series, and so carry its patient and study."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid

from core.app.files import replacing
from moseg.io.volume import Volume

_DESCRIPTION = "moseg masks, for research only"
# These must be present but may be empty; anonymisers often drop them.
_INHERITED = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator",
)  # fmt: skip


@dataclass(frozen=True)
class Segment:
    name: str
    colour: tuple[int, ...]
    layer: int
    label: int
    classes: np.ndarray

    @property
    def ascii_name(self) -> str:
        """What both NRRD headers and DICOM's 64-character strings can hold."""
        letters = unicodedata.normalize("NFKD", self.name)
        return "".join(letter for letter in letters if " " <= letter <= "~" and letter != "\\")[:64]


def _sources(scan: Volume) -> list[Dataset]:
    sources: list[Dataset] = [pydicom.dcmread(file, stop_before_pixels=True) for file in scan.series]
    for source in sources:
        for keyword in _INHERITED:
            source.setdefault(keyword, "")
    return sources


def write_seg(path: Path, scan: Volume, segments: list[Segment]) -> None:
    import highdicom as hd
    from pydicom.sr.codedict import codes

    descriptions = [
        hd.seg.SegmentDescription(
            number, segment.ascii_name, codes.SCT.Tissue, codes.SCT.Tissue, "AUTOMATIC",
            hd.AlgorithmIdentificationSequence("moseg", codes.DCM.ArtificialIntelligence, "1"),
            display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
        )
        for number, segment in enumerate(segments, 1)
    ]  # fmt: skip
    pixels = np.stack([(segment.classes == segment.label).T for segment in segments], -1)
    result = hd.seg.Segmentation(
        _sources(scan), pixels, "BINARY", descriptions, hd.UID(), 900, hd.UID(), 1, "moseg", "moseg", "1", "1",
        series_description=_DESCRIPTION, omit_empty_frames=bool(pixels.any()),
    )  # fmt: skip
    with replacing(path) as partial:
        result.save_as(partial)


def _item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def write_rtstruct(path: Path, scan: Volume, segments: list[Segment]) -> None:
    sources, now = _sources(scan), datetime.now()
    first, frame = sources[0], sources[0].FrameOfReferenceUID
    images = [
        _item(ReferencedSOPClassUID=one.SOPClassUID, ReferencedSOPInstanceUID=one.SOPInstanceUID) for one in sources
    ]
    series = _item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID="1.2.840.10008.3.1.2.3.1",
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    numbered = list(enumerate(segments, 1))
    result = _item(
        **{keyword: first.get(keyword) for keyword in _INHERITED},
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID=first.StudyInstanceUID,
        SeriesInstanceUID=uid.generate_uid(),
        FrameOfReferenceUID=frame,
        Modality="RTSTRUCT",
        Manufacturer="moseg",
        OperatorsName="",
        SeriesNumber=901,
        SeriesDescription=_DESCRIPTION,
        ApprovalStatus="UNAPPROVED",
        StructureSetLabel="moseg",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ReferencedFrameOfReferenceSequence=[_item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            _item(
                ROINumber=n,
                ROIName=one.ascii_name,
                ReferencedFrameOfReferenceUID=frame,
                ROIGenerationAlgorithm="AUTOMATIC",
            )
            for n, one in numbered
        ],
        ROIContourSequence=[
            _item(ReferencedROINumber=n, ROIDisplayColor=list(one.colour), ContourSequence=_contours(one, scan, images))
            for n, one in numbered
        ],
        RTROIObservationsSequence=[
            _item(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType="", ROIInterpreter="")
            for n, _ in numbered
        ],
    )
    with replacing(path) as partial:
        # Only the implicit encoding has room for a contour of over 64 kB.
        result.save_as(partial, implicit_vr=True, little_endian=True, enforce_file_format=True)


def _contours(segment: Segment, scan: Volume, images: list[Dataset]) -> list[Dataset]:
    """Closed lines halfway between the voxels inside and outside. A hole is a line inside another."""
    from skimage.measure import find_contours

    inside, contours = segment.classes == segment.label, []
    for z in np.flatnonzero(inside.any((0, 1))):
        for line in find_contours(np.pad(inside[:, :, z], 1), 0.5):
            indices = np.column_stack([line[:-1] - 1, np.full(len(line) - 1, z)])
            points = indices @ scan.placement[:3, :3].T + scan.placement[:3, 3]
            contours.append(
                _item(
                    ContourImageSequence=[images[z]],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=points.round(4).ravel().tolist(),
                )
            )
    return contours
