"""Mask files that hold named structures: 3D Slicer segmentations, DICOM SEG and RTSTRUCT."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom

from core.app.errors import InputError
from core.app.files import visible_files
from moseg.io.itk import read_itk
from moseg.io.volume import Volume, align

Segments = list[tuple[str, Callable[[], np.ndarray]]]  # each name, and how to get its voxels on the scan's grid


def named_segments(path: Path, scan: Volume) -> Segments | None:
    """None for a file of plain voxels. The content decides, not the name."""
    if path.is_dir() and len(files := visible_files(path)) == 1:
        path = files[0]
    if path.suffix.lower() == ".nrrd":
        return _slicer(path, scan)
    if path.is_file() and is_dicom(path):
        dataset = pydicom.dcmread(path)
        if read := {"SEG": _dicom_seg, "RTSTRUCT": _rtstruct}.get(dataset.get("Modality", "")):
            if scan.affine is None:
                raise InputError(f"{path} is placed in the patient but its scan is a picture. Give the DICOM series.")
            return read(dataset, path, scan)
    return None


def chosen_labels(segments: Segments, wanted: Sequence[str], path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The wanted structures as labels 1, 2, ...; where they overlap, the later one wins."""
    names = [name for name, _ in segments]
    listing = ", ".join(map(repr, names)) or "none"
    if not wanted and len(names) != 1:
        raise InputError(
            f"{path} holds {len(names)} structures ({listing}). Choose with --structures NAME or FILE#NAME."
        )
    labels = np.zeros(shape, np.uint8)
    for label, name in enumerate(wanted or names, 1):
        found = [load for own, load in segments if own.strip().casefold() == name.strip().casefold()]
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found) or 'no'} structures called {name!r}; it holds {listing}. "
                "Choose one with FILE#NAME."
            )
        labels[found[0]()] = label
    return labels


def _slicer(path: Path, scan: Volume) -> Segments | None:
    volume, fields = read_itk(path)

    def voxels(number: str) -> np.ndarray:
        # Before Slicer 4.11 each segment had a layer of its own and these two fields were absent.
        layer = volume.data[int(fields.get(f"Segment{number}_Layer", number))]
        inside = layer == int(fields.get(f"Segment{number}_LabelValue", 1))
        return align(Volume(inside[None].astype(np.uint8), volume.affine), scan, path) > 0

    numbers = sorted((match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key))), key=int)
    return [(fields[f"Segment{number}_Name"], partial(voxels, number)) for number in numbers] or None


def _dicom_seg(dataset: pydicom.Dataset, path: Path, scan: Volume) -> Segments:
    import highdicom

    segmentation = highdicom.seg.Segmentation.from_dataset(dataset, copy=False)

    def voxels(number: int) -> np.ndarray:
        volume = segmentation.get_volume(segment_numbers=[number])
        inside = (volume.array[..., 0] >= 0.5)[None].astype(np.uint8)
        return align(Volume(inside, volume.affine), scan, path) > 0

    described = [item for item in dataset.SegmentSequence if item.SegmentNumber]
    return [(str(item.SegmentLabel), partial(voxels, item.SegmentNumber)) for item in described]


def _rtstruct(dataset: pydicom.Dataset, path: Path, scan: Volume) -> Segments:
    from skimage.draw import polygon

    to_index = np.linalg.inv(scan.placement)
    contours = {item.ReferencedROINumber: item.get("ContourSequence", []) for item in dataset.ROIContourSequence}

    def voxels(number: int) -> np.ndarray:
        inside = np.zeros(scan.shape, bool)
        for contour in contours.get(number, []):
            if not contour.ContourGeometricType.startswith("CLOSED"):
                continue
            points = np.array(contour.ContourData, float).reshape(-1, 3) @ to_index[:3, :3].T + to_index[:3, 3]
            axis = int(np.ptp(points, axis=0).argmin())
            plane = round(points[:, axis].mean())
            if (
                np.abs(points[:, axis] - plane).max() > 0.3
                or (points < -2).any()
                or (points > np.add(scan.shape, 1)).any()
                or not 0 <= plane < scan.shape[axis]
            ):
                raise InputError(f"{path} has contours off its scan's slices. Give the series that they were drawn on.")
            image = np.moveaxis(inside, axis, 0)[plane]
            rows, columns = np.delete(points, axis, 1).T
            image[polygon(rows, columns, image.shape)] ^= True  # a contour inside another is a hole
        return inside

    return [(str(item.ROIName), partial(voxels, item.ROINumber)) for item in dataset.StructureSetROISequence]
