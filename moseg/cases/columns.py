"""What each column of a table of cases is for."""

import os
from dataclasses import dataclass
from pathlib import Path

from core.app.errors import InputError
from moseg.cases.case import as_path, names_patient, split_structures
from moseg.cases.matching import words_of
from moseg.io.dicom.files import is_dicom
from moseg.io.suffixes import SUFFIXES

NOTHING = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "none", "null", "nan"}
_CASE = ("case", "caseid", "casename", "casenumber", "caseno", "id")
_OUTLINE = {"seg", "segmentation", "mask", "label", "labels", "contour", "outline", "annotation", "roi", "gt"}
_REMARK = {"comment", "comments", "note", "notes", "remark", "remarks", "description", "info", "qc", "status"}
_NO_NAME = {"path", "file", "filename", "name", "folder", "dir"}  # image_path says nothing about the channel
PRIOR = "prior"  # in a channel's name, it says that a mask is meant as an input


@dataclass(frozen=True)
class Columns:
    """By index."""

    case: int
    patient: int | None
    channels: list[int]
    observers: list[int]
    notes: list[str]


def is_header(row: list[str]) -> bool:
    return _case_column(row) is not None and any(map(_is_image, row))


def channel_name(column: str) -> str:
    return "".join(word for word in words_of(column)[1:] if word not in _NO_NAME)


def find_columns(path: Path, header: list[str], rows: list[list[str]]) -> Columns:
    keys = [name.casefold() for name in header]
    if repeated := sorted({key for key in keys if key and keys.count(key) > 1}):
        raise InputError(f"{path}: the column {repeated[0]!r} appears twice. Give each column its own name.")
    case = _case_column(header)
    assert case is not None
    files = [
        k
        for k, name in enumerate(header)
        if keys[k] == "image" or (k != case and _lists_files(name, [row[k] for row in rows], path.parent))
    ]
    files = _without_remarks(files, rows)
    # An ID tells patients apart better than a name does.
    patients = [k for k, name in enumerate(header) if names_patient(name) and k not in files]
    patient = min(patients, key=lambda k: (keys[k] != "patient", "name" in keys[k]), default=None)
    if nameless := [k for k in files if not keys[k]]:
        raise InputError(f"{path}: column {nameless[0] + 1} lists files but has no header. Name it after its observer.")

    channels = [k for k in files if _is_image(header[k])]
    observers = [k for k in files if k not in channels]
    notes = [
        f"{path}: the column {name!r} is ignored, since it is no list of scans or masks."
        for k, name in enumerate(header)
        if name and k not in (case, patient, *files)
    ]
    notes += [
        f"{path}: the column {header[k]!r} is read as an observer. If it is an input, put {PRIOR!r} in its name."
        for k in observers
        if words_of(header[k])[:1] == ("image",)
    ]
    return Columns(case, patient, channels, observers, notes)


def _case_column(header: list[str]) -> int | None:
    """Without one of its own, a case is called after its patient."""
    keys = ["".join(words_of(name)) for name in header]
    own = [keys.index(key) for key in _CASE if key in keys]
    return next(iter(own + [k for k, name in enumerate(header) if names_patient(name)]), None)


def _is_image(column: str) -> bool:
    words = words_of(column)
    return words[:1] == ("image",) and (PRIOR in words or not _OUTLINE & set(words))


def _lists_files(column: str, cells: list[str], folder: Path) -> bool:
    """Whether most of its entries are paths. A remark may mention a file, or be nothing but a file's name."""
    words = set(words_of(column))
    if "".join(words_of(column)) in ("patient", *_CASE) or (words and words <= _REMARK):
        return False
    paths = [as_path(split_structures(cell, folder)[0], folder) for cell in cells if cell.casefold() not in NOTHING]
    suffixed = [path for path in paths if path.name.lower().endswith(SUFFIXES)]
    if names_patient(column) or words & _REMARK:
        return 2 * len(suffixed) > len(cells)
    if 2 * len(suffixed) > len(cells) or (_is_image(column) and any(map(os.path.lexists, paths))):
        return True
    present = sum(map(_holds_mask, paths))
    # A few paths that lead nowhere are still an observer's, with a mistake to report; sentences are not.
    mistyped = sum(" " not in path.name for path in suffixed if not os.path.lexists(path))
    return 2 * (present + mistyped) >= len(paths) > 0


def _without_remarks(files: list[int], rows: list[list[str]]) -> list[int]:
    """A column with a few entries, each of them a file of a fuller column, holds remarks on those files."""
    entries = {k: [row[k] for row in rows if row[k].casefold() not in NOTHING] for k in files}
    full = [k for k in files if 2 * len(entries[k]) > len(rows)]
    in_full = {entry for k in full for entry in entries[k]}
    return [k for k in files if k in full or not entries[k] or not in_full.issuperset(entries[k])]


def _holds_mask(path: Path) -> bool:
    if os.path.isdir(path):  # noqa: PTH112 (Path raises for a sentence too long to be a name)
        return any(map(is_dicom, path.iterdir()))
    return os.path.isfile(path) and (path.name.lower().endswith(SUFFIXES) or is_dicom(path))  # noqa: PTH113
