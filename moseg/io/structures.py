"""Choosing structures by name from a 3D Slicer segmentation, a DICOM SEG or an RTSTRUCT."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from moseg.io.dicom.files import OUTLINES, dicom_headers, read_dataset
from moseg.io.dicom.identity import require_drawn_on
from moseg.io.dicom.rtstruct import read_rtstruct
from moseg.io.dicom.seg import read_seg
from moseg.io.segments import StoredSegments
from moseg.io.slicer import read_slicer
from moseg.io.suffixes import has_plain_suffix
from moseg.io.volume import Volume


def stored_segments(path: Path, scan: Volume) -> StoredSegments | None:
    """None for a file of plain voxels. The content decides, not the name."""
    if path.suffix.lower() in (".nrrd", ".nhdr"):
        return read_slicer(path, scan)
    if has_plain_suffix(path):
        return None
    outlines = [file for file, header in dicom_headers(path) if header.get("Modality") in OUTLINES]
    if not outlines:
        return None
    if len(outlines) > 1:
        raise InputError(f"{path} holds {len(outlines)} outline files, such as {outlines[0].name}. Name one of them.")
    if scan.affine is None:
        raise InputError(f"{path} is placed in the patient but its scan is a picture. Give the DICOM series.")
    dataset = read_dataset(outlines[0])
    segments = (read_seg if dataset.Modality == "SEG" else read_rtstruct)(dataset, path, scan)
    if scan.series and segments.identity:
        require_drawn_on(segments.identity, scan.series.identity, path)
    return segments


def name_key(name: str) -> str:
    """Equal for two spellings of one structure's name."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def chosen_names(segments: StoredSegments, wanted: Sequence[str], path: Path) -> tuple[str, ...]:
    """The wanted names, each checked to be in the file once. With none wanted, the file's only one."""
    keys = [name_key(name) for name in segments.names]
    listing = ", ".join(map(repr, segments.names)) or "none"
    if not wanted and len(keys) != 1:
        raise InputError(
            f"{path} holds {len(keys)} structures ({listing}). Choose with --structures NAME or FILE#NAME."
        )
    names = _rejoined(list(wanted), keys) or segments.names
    for name in names:
        if (count := keys.count(name_key(name))) != 1:
            raise InputError(
                f"{path} has {count or 'no'} structures called {name!r}; it holds {listing}. Choose one with FILE#NAME."
            )
    return tuple(names)


def _rejoined(parts: list[str], keys: list[str]) -> list[str]:
    """FILE#GTV #1 was split at each #, and one of them may belong to a name."""
    names = []
    while parts:
        length = next((n for n in range(len(parts), 1, -1) if name_key("#".join(parts[:n])) in keys), 1)
        names.append("#".join(parts[:length]))
        parts = parts[length:]
    return names


def label_map(segments: StoredSegments, names: Sequence[str], shape: tuple[int, ...]) -> np.ndarray:
    """The named structures as 1, 2, ...; where they overlap, the later one wins."""
    keys = [name_key(name) for name in segments.names]
    labels = np.zeros(shape, np.uint8, order="F")
    for label, name in enumerate(names, 1):
        np.copyto(labels, label, where=segments.voxels(keys.index(name_key(name))))
    return labels
