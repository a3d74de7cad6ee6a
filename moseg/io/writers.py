"""Writing masks on a scan's exact grid. An output format is one function and one row of `WRITERS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import nibabel
import nrrd
import numpy as np
from PIL import Image, ImageColor

from core.app.errors import InputError
from core.app.files import replacing
from core.app.front import member_colours
from moseg.io.dicom_export import Segment, write_rtstruct, write_seg
from moseg.io.volume import FLIP_XY, Volume


@dataclass(frozen=True)
class Masks:
    """One case's results."""

    scan: Volume
    labels: tuple[int, ...]
    classes: dict[str, np.ndarray]  # by file stem
    titles: list[str]
    disagreement: np.ndarray | None = None  # how many of the masks are outvoted in each voxel

    def maps(self, white: int = 1) -> Iterator[tuple[str, np.ndarray]]:
        """Each mask in the observers' label values, then the disagreement. `white` marks a lone label."""
        for stem, classes in self.classes.items():
            yield stem, classes * np.uint8(white) if len(self.labels) == 1 else to_values(classes, self.labels)
        if self.disagreement is not None:
            yield "disagreement", self.disagreement * np.uint8(max(1, white // (len(self.classes) - 1)))

    def sizes(self) -> Iterator[list[object]]:
        """For each mask and label: their names, the voxels, and the millilitres if the scan has a geometry."""
        each_voxel = self.scan.millilitres_per_voxel
        for stem, classes in self.classes.items():
            for label, value in enumerate(self.labels, 1):
                voxels = np.count_nonzero(classes == label)
                yield [stem, value, voxels, "" if each_voxel is None else voxels * each_voxel]

    def segments(self) -> list[Segment]:
        return [
            Segment(
                title + f", label {value}" * (len(self.labels) > 1), ImageColor.getrgb(colour), layer, label, classes
            )
            for layer, (title, colour, classes) in enumerate(
                zip(self.titles, member_colours(len(self.titles)), self.classes.values(), strict=True)
            )
            for label, value in enumerate(self.labels, 1)
        ]


def require_writable(form: str, scan: Volume, path: Path) -> None:
    if form in ("dicom-seg", "rtstruct") and not scan.series:
        raise InputError(
            f"{path} is not a DICOM series, which {form} must refer to. Give the series' folder, or another --format."
        )


def _natural(folder: Path, masks: Masks) -> None:
    """PNG for a picture, NIfTI for anything else."""
    if masks.scan.affine is not None or masks.scan.shape[2] > 1:
        return _nifti(folder, masks)
    for stem, values in masks.maps(white=255):
        with replacing(folder / f"{stem}.png") as partial:
            Image.fromarray(values[:, :, 0].T).save(partial, compress_level=2)


def _nifti(folder: Path, masks: Masks) -> None:
    affine = FLIP_XY @ masks.scan.placement
    for stem, values in masks.maps():
        image = nibabel.Nifti1Image(values, affine)
        image.set_qform(affine, "scanner")
        image.set_sform(affine, "scanner")
        image.header.set_xyzt_units("mm")
        with replacing(folder / f"{stem}.nii.gz") as partial:
            nibabel.save(image, partial)


def _write_nrrd(path: Path, data: np.ndarray, scan: Volume, fields: dict[str, str]) -> None:
    layered = data.ndim - 3
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list"] * layered + ["domain"] * 3,
        "space directions": np.vstack([np.full((layered, 3), np.nan), scan.placement[:3, :3].T]),
        "space origin": scan.placement[:3, 3],
    }
    with replacing(path) as partial:
        nrrd.write(str(partial), data, header | fields, compression_level=1)


def _nrrd(folder: Path, masks: Masks) -> None:
    for stem, values in masks.maps():
        _write_nrrd(folder / f"{stem}.nrrd", values, masks.scan, {})


def _slicer(folder: Path, masks: Masks) -> None:
    """The masks overlap, so each has a layer."""
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
    }
    for k, segment in enumerate(masks.segments()):
        own = {
            "ID": f"Segment_{k + 1}",
            "Name": segment.ascii_name,
            "Color": " ".join(f"{channel / 255:.3f}" for channel in segment.colour),
            "Layer": str(segment.layer),
            "LabelValue": str(segment.label),
            "Extent": " ".join(f"0 {side - 1}" for side in masks.scan.shape),
        }
        fields |= {f"Segment{k}_{key}": value for key, value in own.items()}
    layers = list(masks.classes.values())
    _write_nrrd(folder / "masks.seg.nrrd", np.stack(layers) if len(layers) > 1 else layers[0], masks.scan, fields)


WRITERS: dict[str, Callable[[Path, Masks], None]] = {
    "auto": _natural,
    "nifti": _nifti,
    "nrrd": _nrrd,
    "slicer": _slicer,
    "dicom-seg": lambda folder, masks: write_seg(folder / "seg.dcm", masks.scan, masks.segments()),
    "rtstruct": lambda folder, masks: write_rtstruct(folder / "rtstruct.dcm", masks.scan, masks.segments()),
}


def to_values(classes: np.ndarray, labels: tuple[int, ...]) -> np.ndarray:
    """Back to the observers' own numbers. Labels that were colours stay 1, 2, ..."""
    if len(labels) == 1 or labels[-1] > 65535:
        return classes
    return np.array([0, *labels], np.min_scalar_type(labels[-1]))[classes]
