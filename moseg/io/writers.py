"""Writing masks on a scan's exact grid. An output format is one function and one row of `WRITERS`."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from textwrap import shorten

import numpy as np
from PIL import ImageColor

from core.app.errors import InputError, require_extra
from core.app.front import member_colours
from moseg.io.dicom.rtstruct import write_rtstruct
from moseg.io.dicom.seg import write_fractional_seg, write_seg
from moseg.io.nifti import write_nifti
from moseg.io.nrrd import write_nrrd
from moseg.io.pictures import write_png
from moseg.io.scans import DAMAGE
from moseg.io.segments import Segment
from moseg.io.slicer import write_slicer
from moseg.io.volume import Volume

_ONE_255TH = float(np.nextafter(np.float32(1 / 255), np.float32(0)))  # rounded down, so that nothing is over 1
_LONGEST_WAY = 32  # letters; DICOM allows a segment's whole name 64
SPREAD_COLOURS = {"consensus": "#FFFFFF", "inner": "#00E5FF", "outer": "#FF5C8A"}


@dataclass(frozen=True)
class Masks:
    """One scan's results."""

    scan: Volume
    labels: tuple[int, ...]
    label_titles: tuple[str, ...]
    classes: dict[str, np.ndarray]  # by file stem
    ways: list[str]  # whose each of those is
    disagreement: np.ndarray | None = None  # how many of the masks are outvoted in each voxel
    spread: dict[str, np.ndarray] = field(default_factory=dict)  # the classes of consensus, inner and outer
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)  # in 255ths: of any label, then of each

    def maps(self, white: int = 1) -> Iterator[tuple[str, np.ndarray]]:
        """Each mask in the observers' label values, then the disagreement. `white` marks a lone label."""
        values = np.array([0, *self.labels], np.min_scalar_type(self.labels[-1]))
        for stem, classes in (self.classes | self.spread).items():
            yield stem, classes * np.uint8(white) if len(self.labels) == 1 else values[classes]
        if self.disagreement is not None:
            yield "disagreement", self.disagreement * np.uint8(max(1, white // (len(self.classes) - 1)))

    def segments(self) -> list[Segment]:
        ways = (shorten(way, _LONGEST_WAY, placeholder="...") for way in self.ways)
        titles = [*(f"mask {stem} ({way})" for stem, way in zip(self.classes, ways, strict=True)), *self.spread]
        colours = member_colours(len(self.classes)) + [SPREAD_COLOURS[name] for name in self.spread]
        masks = zip(titles, colours, (self.classes | self.spread).values(), strict=True)
        return [
            Segment(
                name=f"{title}, {label_title}" if len(self.labels) > 1 else title,
                colour=ImageColor.getrgb(colour),
                layer=layer,
                label=label,
                classes=classes,
            )
            for layer, (title, colour, classes) in enumerate(masks)
            for label, label_title in enumerate(self.label_titles, 1)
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
    require_extra("highdicom", "dicom", f"Writing {form}")
    one_voxel = np.zeros(scan.shape, np.uint8, order="F")
    one_voxel[0, 0, 0] = 1
    with tempfile.TemporaryDirectory() as folder:
        try:
            WRITERS[form](Path(folder), Masks(scan, (1,), ("trial",), {"trial": one_voxel}, ["trial"]))
        except DAMAGE as error:
            raise InputError(
                f"{path} lacks something that {form} needs ({str(error)[:160]}). "
                "Export the series again, or use another --format."
            ) from error


def _natural(folder: Path, masks: Masks) -> None:
    """PNG for a picture, NIfTI for anything else."""
    if masks.scan.affine is not None or masks.scan.shape[2] > 1:
        return _nifti(folder, masks)
    for stem, values in chain(masks.maps(white=255), masks.probabilities.items()):
        write_png(folder / f"{stem}.png", values)


def _nifti(folder: Path, masks: Masks) -> None:
    for stem, values in masks.maps():
        write_nifti(folder / f"{stem}.nii.gz", values, masks.scan)
    for stem, levels in masks.probabilities.items():
        write_nifti(folder / f"{stem}.nii.gz", levels, masks.scan, slope=_ONE_255TH)


def _nrrd(folder: Path, masks: Masks) -> None:
    for stem, values in masks.maps():
        write_nrrd(folder / f"{stem}.nrrd", values, masks.scan)
    _nrrd_probabilities(folder, masks)


def _nrrd_probabilities(folder: Path, masks: Masks) -> None:
    for stem, levels in masks.probabilities.items():
        write_nrrd(folder / f"{stem}.nrrd", levels / np.float32(255), masks.scan)


def _slicer(folder: Path, masks: Masks) -> None:
    write_slicer(folder / "masks.seg.nrrd", masks.scan, masks.segments())
    _nrrd_probabilities(folder, masks)


def _seg(folder: Path, masks: Masks) -> None:
    write_seg(folder / "seg.dcm", masks.scan, masks.segments())
    _dicom_probabilities(folder, masks)


def _rtstruct(folder: Path, masks: Masks) -> None:
    write_rtstruct(folder / "rtstruct.dcm", masks.scan, masks.segments())
    _dicom_probabilities(folder, masks)


def _dicom_probabilities(folder: Path, masks: Masks) -> None:
    """Contours cannot hold a map, so both DICOM formats have it as a fractional SEG, with a segment a label."""
    path = folder / "probability.dcm"
    if masks.probabilities and not path.exists():
        by_label = list(masks.probabilities.values())[-len(masks.labels) :]
        write_fractional_seg(path, masks.scan, [f"probability, {title}" for title in masks.label_titles], by_label)


WRITERS: dict[str, Callable[[Path, Masks], None]] = {
    "auto": _natural,
    "nifti": _nifti,
    "nrrd": _nrrd,
    "slicer": _slicer,
    "dicom-seg": _seg,
    "rtstruct": _rtstruct,
}
