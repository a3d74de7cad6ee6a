"""RT structure sets: contours in the patient's space."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from pydicom import Dataset, uid

from core.app.errors import InputError
from core.app.files import replacing
from moseg.io.dicom.files import item
from moseg.io.dicom.identity import identity_of
from moseg.io.dicom.polygons import ON_RIM, filled, traced
from moseg.io.dicom.sources import DESCRIPTION, INHERITED, source_headers
from moseg.io.segments import Segment, StoredSegments
from moseg.io.volume import Volume

_OFF_SLICE = 0.3  # voxels between a contour and its slice, at most
_LEAST_ON_IMAGE = 0.5  # of a structure's bounding box; a body's or a couch's may run past the image's edge
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def read_rtstruct(dataset: Dataset, path: Path, scan: Volume) -> StoredSegments:
    structures = dataset.StructureSetROISequence
    contours: dict[int, list[Dataset]] = defaultdict(list)
    for one in dataset.get("ROIContourSequence", []):
        contours[one.ReferencedROINumber] += [c for c in one.get("ContourSequence") or [] if c.get_item("ContourData")]

    def voxels(index: int) -> np.ndarray:
        structure = structures[index]
        frame = structure.get("ReferencedFrameOfReferenceUID")
        several_frames = len(identity.frames_of_reference) > 1
        if several_frames and frame and scan.series and frame not in scan.series.identity.frames_of_reference:
            raise InputError(f"{path}: {structure.ROIName!r} was drawn on another examination. Give that series.")
        own = contours[structure.ROINumber]
        closed = [contour for contour in own if contour.ContourGeometricType.startswith("CLOSED")]
        if own and not closed:
            raise InputError(f"{path}: {structure.ROIName!r} is points or open lines, with no inside. Choose another.")
        return _filled_structure(closed, path, scan)

    identity = identity_of([dataset])
    return StoredSegments([str(one.get("ROIName") or "") for one in structures], voxels, identity)


def _points(contour: Dataset) -> np.ndarray:
    """`(n, 3)`. Through pydicom each number would become an object of its own, which takes most of the time."""
    text = contour.get_item("ContourData").value or b""
    return np.array(text.strip(b"\0 ").split(b"\\") if text.strip(b"\0 ") else [], float).reshape(-1, 3)


def _filled_structure(contours: list[Dataset], path: Path, scan: Volume) -> np.ndarray:
    to_index = np.linalg.inv(scan.placement)
    lines = [line for contour in contours if len(line := apply_affine(to_index, _points(contour)))]
    # One or two points are a slip of the mouse, except from a tool that draws through voxels' centres.
    if not all(np.sort(np.abs(line - line.round()))[:, 1].max() <= ON_RIM for line in lines):
        lines = [line for line in lines if len(line) > 2]
    if not lines:
        return np.zeros(scan.shape, bool)

    thickness = np.sum([np.ptp(line, axis=0) for line in lines], 0)
    axis = 2 if thickness[2] <= thickness.min() + _OFF_SLICE else int(thickness.argmin())
    planes = scan.slice_positions if axis == 2 else np.arange(scan.shape[axis])
    shape = tuple(np.delete(scan.shape, axis))
    by_plane = defaultdict(list)
    for line in lines:
        plane = int(np.abs(planes - line[:, axis].mean()).argmin())
        if np.abs(line[:, axis] - planes[plane]).max() > _OFF_SLICE:
            raise InputError(
                f"{path} has contours off its scan's slices. Give the whole series that they were drawn on."
            )
        by_plane[plane].append(np.delete(line, axis, 1))

    points = np.delete(np.concatenate(lines), axis, 1)
    low, high = points.min(0) - 0.5, points.max(0) + 0.5
    if np.prod((high.clip(-1, shape) - low.clip(-1, shape)) / (high - low)) < _LEAST_ON_IMAGE:
        raise InputError(f"{path} has contours that lie beside its scan. Give the series that they were drawn on.")
    exclusive = any(contour.ContourGeometricType == "CLOSEDPLANAR_XOR" for contour in contours)
    stack = np.zeros((len(planes), *shape), bool)
    for plane, own in by_plane.items():
        stack[plane] = filled(own, shape, exclusive)
    inside = np.moveaxis(stack, 0, axis)
    return scan.from_slices(inside) if axis == 2 else inside


def write_rtstruct(path: Path, scan: Volume, segments: list[Segment]) -> None:
    assert scan.series is not None
    sources = source_headers(scan)
    now = datetime.now()
    first = sources[0]
    frame = sources[0].FrameOfReferenceUID
    multi_frame = len(sources) < len(scan.series.slices)

    def reference(instance: str, **more: int) -> Dataset:
        return item(ReferencedSOPClassUID=first.SOPClassUID, ReferencedSOPInstanceUID=instance, **more)

    slices = [
        reference(one.instance, ReferencedFrameNumber=one.frame + 1) if multi_frame else reference(one.instance)
        for one in scan.series.slices
    ]
    series = item(
        SeriesInstanceUID=first.SeriesInstanceUID,
        ContourImageSequence=[reference(source.SOPInstanceUID) for source in sources],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    numbered = list(enumerate(segments, 1))
    result = item(
        **{keyword: first.get(keyword) for keyword in INHERITED},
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
        InstanceNumber=1,
        SeriesDescription=DESCRIPTION,
        ApprovalStatus="UNAPPROVED",
        StructureSetLabel="moseg",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ReferencedFrameOfReferenceSequence=[item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            item(
                ROINumber=n,
                ROIName=one.ascii_name,
                ReferencedFrameOfReferenceUID=frame,
                ROIGenerationAlgorithm="AUTOMATIC",
            )
            for n, one in numbered
        ],
        ROIContourSequence=[_roi_contour(n, one, scan, slices) for n, one in numbered],
        RTROIObservationsSequence=[
            item(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType="", ROIInterpreter="")
            for n, _ in numbered
        ],
    )
    with replacing(path) as partial:
        # Only the implicit encoding has room for a contour of over 64 kB.
        result.save_as(partial, implicit_vr=True, little_endian=True, enforce_file_format=True)


def _roi_contour(number: int, segment: Segment, scan: Volume, slices: list[Dataset]) -> Dataset:
    inside = scan.to_slices(segment.inside)
    positions = scan.slice_positions
    contours = []
    for k in np.flatnonzero(inside.any((0, 1))):
        for line in traced(inside[:, :, k]):
            points = apply_affine(scan.placement, np.column_stack([line, np.full(len(line), positions[k])]))
            contours.append(_contour(points, slices[k]))
    roi = item(ReferencedROINumber=number, ROIDisplayColor=list(segment.colour))
    if contours:  # the sequence may be absent, but not empty
        roi.ContourSequence = contours
    return roi


def _contour(points: np.ndarray, image: Dataset) -> Dataset:
    contour = item(
        ContourImageSequence=[image], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points)
    )
    # As bytes, for the reason in `_points`. The implicit encoding stores no type, so readers see the usual decimals.
    text = "\\".join(map(str, (points.round(4) + 0.0).ravel().tolist())).encode()
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    return contour
