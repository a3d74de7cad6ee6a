"""Named segments, as the Slicer, DICOM SEG and RTSTRUCT modules read and write them."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from moseg.io.volume import Identity


@dataclass(frozen=True)
class StoredSegments:
    """What a file holds. Only the segments that are asked for get voxels."""

    names: list[str]
    voxels: Callable[[int], np.ndarray]  # from a segment's index to booleans on the scan's grid
    identity: Identity | None = None


@dataclass(frozen=True)
class Segment:
    """One label of one mask, to be written."""

    name: str
    colour: tuple[int, ...]
    layer: int
    label: int
    classes: np.ndarray

    @property
    def inside(self) -> np.ndarray:
        return self.classes == self.label

    @property
    def ascii_name(self) -> str:
        return as_ascii(self.name)


def as_ascii(name: str) -> str:
    """What both NRRD headers and DICOM's 64-character strings can hold."""
    letters = unicodedata.normalize("NFKD", name)
    return "".join(letter for letter in letters if " " <= letter <= "~" and letter != "\\")[:64]
