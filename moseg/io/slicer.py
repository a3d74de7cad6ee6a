"""3D Slicer's segmentation files, .seg.nrrd."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from moseg.io.alignment import align_mask
from moseg.io.nrrd import read_fields, read_nrrd, write_nrrd
from moseg.io.segments import Segment, StoredSegments
from moseg.io.volume import Volume


def read_slicer(path: Path, scan: Volume) -> StoredSegments | None:
    """None for a NRRD file that names no segment."""
    fields = read_fields(path)
    numbers = sorted(int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key)))
    if not numbers:
        return None
    volume = read_nrrd(path)

    def voxels(index: int) -> np.ndarray:
        number = numbers[index]
        if volume.data[0].size == 1 and not volume.data.any():  # nothing was drawn, in any layer
            return np.zeros(scan.shape, bool)
        # Before Slicer 4.11 each segment had a layer of its own and these two fields were absent.
        layer = volume.data[int(fields.get(f"Segment{number}_Layer", number))]
        inside = layer == int(fields.get(f"Segment{number}_LabelValue", 1))
        return align_mask(replace(volume, data=inside[None].astype(np.uint8)), scan, path) > 0

    return StoredSegments([fields[f"Segment{number}_Name"] for number in numbers], voxels)


def write_slicer(path: Path, scan: Volume, segments: list[Segment]) -> None:
    """The masks overlap, so each has a layer."""
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
    }
    for k, segment in enumerate(segments):
        own = {
            "ID": f"Segment_{k + 1}",
            "Name": segment.ascii_name,
            "Color": " ".join(f"{channel / 255:.3f}" for channel in segment.colour),
            "Layer": str(segment.layer),
            "LabelValue": str(segment.label),
            "Extent": " ".join(f"0 {side - 1}" for side in scan.shape),
        }
        fields |= {f"Segment{k}_{key}": value for key, value in own.items()}
    layers = list({segment.layer: segment.classes for segment in segments}.values())
    write_nrrd(path, np.stack(layers) if len(layers) > 1 else layers[0], scan, fields)
