"""Finding and opening DICOM files, whatever they are called and with or without their preamble."""

import re
from collections.abc import Iterator
from pathlib import Path

import pydicom
from pydicom import Dataset, uid

from core.app.errors import InputError
from core.app.files import visible_files
from moseg.io.suffixes import DICOM_SUFFIXES, has_plain_suffix

OUTLINES = ("SEG", "RTSTRUCT")
# Without a preamble, a file starts with an early element of group 2 or 8, then its type or a short length.
_FIRST_ELEMENT = re.compile(rb"([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])([A-Z]{2}|[^\0]\0\0\0)")
_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def is_dicom(path: Path) -> bool:
    if has_plain_suffix(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (len(start) == 132 and bool(_FIRST_ELEMENT.match(start)))


def read_dataset(path: Path, pixels: bool = True) -> Dataset:
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=not pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[bool(implicit), bool(little_endian)]
    return dataset


def dicom_headers(path: Path) -> list[tuple[Path, Dataset]]:
    """Of one file, or of a folder's files. An export with none at its top is searched to the bottom."""
    files = _files_under(path) if path.is_dir() else filter(is_dicom, [path])
    return [(file, read_dataset(file, pixels=False)) for file in files]


def _files_under(folder: Path) -> Iterator[Path]:
    found = False
    for file in visible_files(folder):
        if is_dicom(file):
            found = found or file.name.upper() != "DICOMDIR"
            yield file
        elif file.name.lower().endswith(DICOM_SUFFIXES):  # skipping it could drop a slice unseen
            raise InputError(f"{file} is empty or not a DICOM file. Copy the series again.")
    if not found:
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.is_symlink() and not inner.name.startswith((".", "__MACOSX")):
                yield from _files_under(inner)


def is_scan(header: Dataset) -> bool:
    """Not an outline, a dose, a plan or a report."""
    return "Rows" in header and header.get("Modality") not in (*OUTLINES, "RTDOSE")


def item(**values: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset
