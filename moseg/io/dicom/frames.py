"""Each frame's own attributes. A classic file is one frame; an enhanced one or a SEG has many."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset


@dataclass(frozen=True)
class Frame:
    file: Path
    header: Dataset
    index: int

    def group(self, name: str) -> Dataset:
        """A functional group: this frame's own, else the shared one, else the file's plain attributes."""
        for sequence, index in [
            ("PerFrameFunctionalGroupsSequence", self.index),
            ("SharedFunctionalGroupsSequence", 0),
        ]:
            if (groups := self.header.get(sequence)) and (items := groups[index].get(name)):
                return items[0]
        return self.header

    @cached_property
    def position(self) -> np.ndarray | None:
        """Of the first pixel's centre, in LPS millimetres."""
        if self.header.get("NumberOfFrames", 1) not in (1, None) and self.group("PlanePositionSequence") is self.header:
            return None  # an older kind of multi-frame file gives one position for all
        return _numbers(self.group("PlanePositionSequence").get("ImagePositionPatient"))

    @cached_property
    def axes(self) -> np.ndarray | None:
        """`(3, 2)`: the steps to the next column and to the next row."""
        directions = _numbers(self.group("PlaneOrientationSequence").get("ImageOrientationPatient"))
        sizes = _numbers(self.group("PixelMeasuresSequence").get("PixelSpacing"))
        return None if directions is None or sizes is None else directions.reshape(2, 3).T * sizes[::-1]

    @property
    def is_positioned(self) -> bool:
        return self.position is not None and self.axes is not None

    @property
    def stated_step(self) -> float | None:
        """The distance to the next slice, as far as the header says."""
        measures = self.group("PixelMeasuresSequence")
        step = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness")
        return abs(float(step)) if step else None


def frames_of(file: Path, header: Dataset) -> list[Frame]:
    return [Frame(file, header, index) for index in range(int(header.get("NumberOfFrames") or 1))]


def unit_normal(axes: np.ndarray) -> np.ndarray:
    normal = np.cross(*axes.T)
    return normal / np.linalg.norm(normal)


def _numbers(value: Any) -> np.ndarray | None:
    return np.array(value, float) if value else None
