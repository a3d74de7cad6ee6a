"""Where an outline lies along a line through a run's range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from moseg.portable.maps import Maps

POSITIONS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Placing:
    """A mask's lean is its sum over the difference between the line's two ends. It rises along the line."""

    outline: float
    along: np.ndarray  # of the masks at POSITIONS


def place(maps: Maps, outlines: Sequence[np.ndarray], outputs: list[int]) -> list[Placing]:
    """Along the line through these outputs. Anonymous raters have one line, from the tightest to the most generous."""
    line = maps.line(outputs)
    if maps.decoding.anonymous:
        where = maps.classes(1) > 0
        direction = np.ones((maps.labels, where.sum()))
    else:
        where = (line[0] != line[-1]).any(0)
        direction = line[-1][:, where].astype(np.float32) - line[0][:, where]

    def lean(classes: np.ndarray) -> float:
        return float(sum(direction[k, classes == k + 1].sum() for k in range(maps.labels)))

    there = line[:, :, where]
    along = np.array([lean(maps.classes_from(there, position)) for position in POSITIONS])
    return [Placing(lean(outline[where]), along) for outline in outlines]


def positions(placings: list[Placing], weights: np.ndarray) -> np.ndarray:
    """For each row of the cases' weights, where the masks lean as the outlines do. Beyond the ends, it extrapolates."""
    found = []
    outlines = np.array([one.outline for one in placings])
    alongs = np.array([one.along for one in placings])
    for outline, along in zip(weights @ outlines, np.maximum.accumulate(weights @ alongs, 1), strict=True):
        beyond = (outline - outline.clip(along[0], along[-1])) / max(along[-1] - along[0], 1e-9)
        found.append(np.interp(outline, along, POSITIONS) + beyond)
    return np.array(found)
