"""Writing masks on a scan's exact grid. An output format is one function and one row of `WRITERS`."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ImageColor

from core.app.errors import InputError
from core.app.front import member_colours
from moseg.io.dicom.rtstruct import write_rtstruct
from moseg.io.dicom.seg import write_seg
from moseg.io.nifti import write_nifti
from moseg.io.nrrd import write_nrrd
from moseg.io.pictures import write_png
from moseg.io.scans import DAMAGE
from moseg.io.segments import Segment
from moseg.io.slicer import write_slicer
from moseg.io.volume import Volume


@dataclass(frozen=True)
class Masks:
    """One scan's results."""

    scan: Volume
    labels: tuple[int, ...]
    classes: dict[str, np.ndarray]  # by file stem
    titles: list[str]
    disagreement: np.ndarray | None = None  # how many of the masks are outvoted in each voxel

    def maps(self, white: int = 1) -> Iterator[tuple[str, np.ndarray]]:
        """Each mask in the observers' label values, then the disagreement. `white` marks a lone label."""
        values = np.array([0, *self.labels], np.min_scalar_type(self.labels[-1]))
        for stem, classes in self.classes.items():
            yield stem, classes * np.uint8(white) if len(self.labels) == 1 else values[classes]
        if self.disagreement is not None:
            yield "disagreement", self.disagreement * np.uint8(max(1, white // (len(self.classes) - 1)))

    def segments(self) -> list[Segment]:
        masks = zip(self.titles, member_colours(len(self.titles)), self.classes.values(), strict=True)
        return [
            Segment(
                name=f"{title}, label {value}" if len(self.labels) > 1 else title,
                colour=ImageColor.getrgb(colour),
                layer=layer,
                label=label,
                classes=classes,
            )
            for layer, (title, colour, classes) in enumerate(masks)
            for label, value in enumerate(self.labels, 1)
        ]


def require_writable(form: str, scan: Volume, path: Path) -> None:
    """A DICOM result copies much from its source, so one is written on trial, before any long work."""
    if form not in ("dicom-seg", "rtstruct"):
        return
    if not scan.series:
        raise InputError(
            f"{path} is not a DICOM series, which {form} must refer to. Give the series' folder, or another --format."
        )
    if form == "rtstruct" and not (scan.series.positioned and scan.series.identity.frames_of_reference):
        raise InputError(
            f"{path} has no position in the patient or no frame of reference, which rtstruct needs. "
            "Use --format dicom-seg or nifti."
        )
    one_voxel = np.zeros(scan.shape, np.uint8, order="F")
    one_voxel[0, 0, 0] = 1
    with tempfile.TemporaryDirectory() as folder:
        try:
            WRITERS[form](Path(folder), Masks(scan, (1,), {"trial": one_voxel}, ["trial"]))
        except DAMAGE as error:
            raise InputError(
                f"{path} lacks something that {form} needs ({str(error)[:160]}). "
                "Export the series again, or use another --format."
            ) from error


def _natural(folder: Path, masks: Masks) -> None:
    """PNG for a picture, NIfTI for anything else."""
    if masks.scan.affine is not None or masks.scan.shape[2] > 1:
        return _nifti(folder, masks)
    for stem, values in masks.maps(white=255):
        write_png(folder / f"{stem}.png", values)


def _nifti(folder: Path, masks: Masks) -> None:
    for stem, values in masks.maps():
        write_nifti(folder / f"{stem}.nii.gz", values, masks.scan)


def _nrrd(folder: Path, masks: Masks) -> None:
    for stem, values in masks.maps():
        write_nrrd(folder / f"{stem}.nrrd", values, masks.scan)


WRITERS: dict[str, Callable[[Path, Masks], None]] = {
    "auto": _natural,
    "nifti": _nifti,
    "nrrd": _nrrd,
    "slicer": lambda folder, masks: write_slicer(folder / "masks.seg.nrrd", masks.scan, masks.segments()),
    "dicom-seg": lambda folder, masks: write_seg(folder / "seg.dcm", masks.scan, masks.segments()),
    "rtstruct": lambda folder, masks: write_rtstruct(folder / "rtstruct.dcm", masks.scan, masks.segments()),
}
