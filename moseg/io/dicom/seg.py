"""DICOM segmentations: frames of voxels, each with its own place."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from pydicom import Dataset
from pydicom.pixels import pixel_array
from scipy import ndimage

from core.app.errors import InputError
from core.app.files import replacing
from moseg.io.alignment import align_mask
from moseg.io.dicom.frames import Frame, frames_of, unit_normal
from moseg.io.dicom.identity import identity_of
from moseg.io.dicom.sources import DESCRIPTION, source_headers
from moseg.io.segments import Segment, StoredSegments, as_ascii
from moseg.io.volume import Volume, affine_from, require_size

_OFF_SLICE = 0.2  # voxels between a frame and the slice that it lies on, at most
_COARSER = 1.5  # frames that are this many times as far apart as the scan's slices each cover several


def read_seg(dataset: Dataset, path: Path, scan: Volume) -> StoredSegments:
    described = [one for one in dataset.SegmentSequence if one.SegmentNumber]
    frames = frames_of(path, dataset) if dataset.get("NumberOfFrames") != 0 else []

    def voxels(index: int) -> np.ndarray:
        drawn = _planes_of(described[index].SegmentNumber, frames, dataset)
        if not drawn:
            return np.zeros(scan.shape, bool)
        if not all(frame.is_positioned for frame, _ in drawn):
            return _by_source_image(drawn, path, scan)
        inside = _on_slices(drawn, path, scan)
        return _resampled(drawn, frames, path, scan) if inside is None else inside

    return StoredSegments([str(one.SegmentLabel) for one in described], voxels, identity_of([dataset]))


Drawn = list[tuple[Frame, np.ndarray]]  # frames, each with its booleans (x, y)


def _planes_of(number: int, frames: list[Frame], dataset: Dataset) -> Drawn:
    """The frames that hold some of a segment."""
    is_label_map = dataset.SegmentationType == "LABELMAP"
    half = int(dataset.get("MaximumFractionalValue") or 1) / 2
    drawn = []
    for frame in frames:
        if is_label_map or frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber == number:
            values = pixel_array(dataset, index=frame.index, raw=True).T
            inside = values == number if is_label_map else values >= half
            if inside.any():
                drawn.append((frame, inside))
    return drawn


def _by_source_image(drawn: Drawn, path: Path, scan: Volume) -> np.ndarray:
    """An X-ray has no space, so its SEG only names the image."""
    slices = scan.series.slices if scan.series else ()
    planes = {(one.instance, one.frame): k for k, one in enumerate(slices)}
    inside = np.zeros(scan.shape, bool)
    for frame, plane in drawn:
        source = frame.group("DerivationImageSequence").SourceImageSequence[0]
        key = source.ReferencedSOPInstanceUID, int(source.get("ReferencedFrameNumber") or 1) - 1
        if key not in planes or plane.shape != scan.shape[:2]:
            raise InputError(f"{path} was drawn on another image than its scan. Give the DICOM file that it refers to.")
        inside[:, :, planes[key]] |= plane
    return inside


def _frame_affine(frame: Frame, step: np.ndarray) -> np.ndarray:
    assert frame.axes is not None and frame.position is not None
    return affine_from(np.column_stack([frame.axes, step]), frame.position)


def _on_slices(drawn: Drawn, path: Path, scan: Volume) -> np.ndarray | None:
    """Each frame on the scan's slice at its own position. None if they are not on the scan's slices."""
    positions = scan.slice_positions
    measures = drawn[0][0].group("PixelMeasuresSequence")
    # Some writers give the gap between the frames that they kept as the spacing, so the thickness must agree.
    extent = min(abs(float(measures.get(keyword) or 0)) for keyword in ("SpacingBetweenSlices", "SliceThickness"))
    if extent > _COARSER * np.diff(positions).max(initial=1) * scan.spacing[2]:
        return None
    stack = np.zeros((*scan.shape[:2], len(positions)), bool, order="F")
    for frame, plane in drawn:
        to_scan = np.linalg.solve(scan.placement, _frame_affine(frame, scan.placement[:3, 2]))
        at = apply_affine(to_scan, np.pad(np.argwhere(plane)[:: np.count_nonzero(plane) // 500 + 1], ((0, 0), (0, 1))))
        k = int(np.abs(positions - at[:, 2].mean()).argmin())
        if np.abs(at[:, 2] - positions[k]).max() > _OFF_SLICE:
            return None
        if ((at[:, :2] > -1) & (at[:, :2] < scan.shape[:2])).all(1).mean() < 0.5:
            raise InputError(f"{path} has frames that lie beside its scan. Give the series that they were drawn on.")
        in_plane = to_scan[np.ix_([0, 1, 3], [0, 1, 3])]
        if plane.shape != scan.shape[:2] or not np.allclose(in_plane, np.eye(3), atol=1e-4):
            plane = ndimage.affine_transform(
                plane, np.linalg.inv(in_plane), output_shape=scan.shape[:2], order=0, mode="grid-constant"
            )
        stack[:, :, k] |= plane
    return scan.from_slices(stack)


def _resampled(drawn: Drawn, frames: list[Frame], path: Path, scan: Volume) -> np.ndarray:
    """Through a grid of the SEG's own, on which the frames that it omits are empty."""
    first = drawn[0][0]
    assert first.axes is not None
    normal = unit_normal(first.axes)
    gaps = np.diff(np.unique((np.array([frame.position for frame in frames]) @ normal).round(3)))
    step = min([*gaps[gaps > 0.01], first.stated_step or np.inf])
    corners = np.array([frame.position for frame, _ in drawn])
    heights = (corners @ normal - (corners @ normal).min()) / step
    if not np.isfinite(step) or np.abs(heights - heights.round()).max() > _OFF_SLICE:
        raise InputError(f"{path} has frames off its scan's slices. Give the whole series that they were drawn on.")
    lowest = heights.argmin()
    highest = heights.argmax()
    along = (corners[highest] - corners[lowest]) / heights[highest] if heights.any() else normal * step
    shape = (*drawn[0][1].shape, round(heights[highest]) + 1)
    require_size(path, shape)
    own = np.zeros(shape, np.uint8)
    for height, (_, plane) in zip(heights, drawn, strict=True):
        own[:, :, round(height)] |= plane
    return align_mask(Volume(own[None], _frame_affine(drawn[lowest][0], along)), scan, path) > 0


def write_seg(path: Path, scan: Volume, segments: list[Segment]) -> None:
    _write(path, scan, [(one.ascii_name, one.colour) for one in segments], (one.inside for one in segments), "BINARY")


def write_fractional_seg(path: Path, scan: Volume, names: list[str], levels: list[np.ndarray]) -> None:
    """Probabilities in 255ths."""
    fractions = (one / np.float32(255) for one in levels)
    _write(path, scan, [(as_ascii(name), (255, 255, 255)) for name in names], fractions, "FRACTIONAL")


def _write(
    path: Path, scan: Volume, described: list[tuple[str, tuple[int, ...]]], voxels: Iterable[np.ndarray], kind: str
) -> None:
    """`described` has each segment's name and colour."""
    import highdicom as hd
    from pydicom.sr.codedict import codes

    assert scan.series is not None
    sources = source_headers(scan)
    for source in sources:
        source.decode()
        source.SpecificCharacterSet = "ISO_IR 192"
        if scan.series.positioned:
            measures = Frame(path, source, 0).group("PixelMeasuresSequence")
            measures.SliceThickness = measures.get("SliceThickness") or round(float(scan.spacing[2]), 4)
        else:
            source.pop("FrameOfReferenceUID", None)
    algorithm = hd.AlgorithmIdentificationSequence("moseg", codes.DCM.ArtificialIntelligence, "1")
    descriptions = [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=name,
            segmented_property_category=codes.SCT.Tissue,
            segmented_property_type=codes.SCT.Tissue,
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            display_color=hd.color.CIELabColor.from_rgb(*colour),
        )
        for number, (name, colour) in enumerate(described, 1)
    ]
    # A multi-frame source wants the planes in its own order.
    order = np.argsort([one.frame for one in scan.series.slices], stable=True)
    pixels = np.stack([scan.to_slices(one).T[order] for one in voxels], -1)
    result = hd.seg.Segmentation(
        source_images=sources,
        pixel_array=pixels,
        segmentation_type=kind,
        segment_descriptions=descriptions,
        series_instance_uid=hd.UID(),
        series_number=900 if kind == "BINARY" else 902,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer="moseg",
        manufacturer_model_name="moseg",
        software_versions="1",
        device_serial_number="1",
        series_description=DESCRIPTION,
        omit_empty_frames=bool(pixels.any()),
    )
    if not scan.series.positioned:
        result.PatientOrientation = sources[0].get("PatientOrientation", "")
    with replacing(path) as partial:
        result.save_as(partial)
