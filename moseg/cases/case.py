"""Cases as the user names them, before any scan is opened."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from moseg.io.suffixes import SUFFIXES

_PATIENT = re.compile(r"(patient|pat|pt|subject|subj|participant|person)(id|no|nr|number|code|key|uid|name)?|mrn|pid")


@dataclass(frozen=True)
class MaskFile:
    path: Path
    structures: tuple[str, ...] = ()  # chosen for this file alone, as in file.dcm#Name

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Case:
    name: str
    images: tuple[Path, ...]  # one file or DICOM folder for each of the cases' channels
    masks: tuple[MaskFile | None, ...] = ()  # None where the observer did not outline the case
    patient: str | None = None


@dataclass(frozen=True)
class Cases:
    observers: tuple[str, ...]
    channels: tuple[str, ...]  # what each image column or folder is called; empty text if it has no name of its own
    cases: list[Case]
    notes: list[str] = field(default_factory=list)
    label_names: dict[int, str] = field(default_factory=dict)  # by the value in the masks


def names_patient(column: str) -> bool:
    """Whether a column's or a placeholder's name is a way to write "patient"."""
    return bool(_PATIENT.fullmatch(re.sub(r"[\W_]", "", column.casefold())))


def as_path(text: str, folder: Path = Path()) -> Path:
    """A path as it is typed on any system."""
    text = text.replace("\\", "/")
    return folder / (Path(text).expanduser() if text.startswith("~/") else text)


def split_structures(text: str, folder: Path = Path()) -> tuple[str, tuple[str, ...]]:
    """`file#A#B` as the file and the structures' names. A path may hold a #, and a name a slash."""
    parts = text.split("#")
    if len(parts) == 1 or parts[-1].lower().endswith(SUFFIXES) or os.path.lexists(as_path(text, folder)):
        return text, ()
    for k in range(1, len(parts)):
        file = "#".join(parts[:k]).rstrip()
        ends_the_path = not re.search(r"[/\\]", "".join(parts[k:]))
        if file.lower().endswith(SUFFIXES) or ends_the_path or os.path.lexists(as_path(file, folder)):
            return file, tuple(parts[k:])
    return text, ()
