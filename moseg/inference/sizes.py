"""A prediction's volumes at every probability, and what follows from those alone."""

from dataclasses import dataclass

import numpy as np

from moseg.portable.calibration import Calibration
from moseg.portable.maps import Maps
from moseg.portable.readings import label_counts

_READINGS = (np.arange(20) + 0.5) / 20  # the generosities over which the expected Dice is averaged
_FRAGILITY_WEIGHT = 2.0  # from 1 to 3 ranked validation cases of the hippocampus and QUBIQ about equally well
_LEAST_BAND = 0.02  # of the consensus: a band of no width must still scale to an interval


def histogram(levels: np.ndarray) -> np.ndarray:
    """How many of the bytes have each value. Nearly all of a large scan's are 0, and are only counted."""
    counts = np.bincount(levels[levels > 0], minlength=256)
    counts[0] = levels.size - counts.sum()
    return counts


def from_each_level(counts: np.ndarray) -> np.ndarray:
    """How many are at each level or higher, up to the level 256 that none reaches."""
    return np.append(counts[::-1].cumsum()[::-1], 0)


@dataclass(frozen=True)
class Sizes:
    """In voxels."""

    from_level: np.ndarray  # (labels, 257)
    consensus: np.ndarray  # (labels,)
    readings: np.ndarray  # (labels, readings): of plausible outlines, from tight to generous

    @staticmethod
    def of(maps: Maps) -> "Sizes":
        from_level = np.array([from_each_level(histogram(label)) for label in maps.mean])
        if maps.decoding.anonymous:
            cuts = np.array([maps.cuts(generosity) for generosity in _READINGS]).T
        else:
            cuts = np.tile(255 * (1 - _READINGS), (maps.labels, 1))
        consensus = label_counts(maps.consensus, maps.labels)
        return Sizes(from_level, consensus, np.take_along_axis(from_level, cuts.astype(int) + 1, 1))

    def margins(self, level: int) -> np.ndarray:
        """`(2, labels)`: from the consensus down to the inner volume, and up to the outer."""
        inner = self.from_level[:, 256 - level]
        outer = self.from_level[:, level]
        margins = np.array([self.consensus - inner, outer - self.consensus])
        return margins.clip(min=0) + _LEAST_BAND * self.consensus + 1

    def intervals(self, calibration: Calibration) -> np.ndarray:
        """`(2, labels)`: the least and the greatest volume that an observer is expected to draw."""
        down, up = self.margins(calibration.level) * (calibration.reaches or 1)
        return np.array([np.floor(self.consensus - down).clip(min=0), np.ceil(self.consensus + up)])

    def doubts(self, fragility: np.ndarray) -> np.ndarray:
        """For each label, a guess at 1 minus the consensus's Dice, up to a factor.

        Its first part is that shortfall against the plausible outlines, which lie in each other.
        """
        consensus = self.consensus[:, None]
        shortfalls = abs(self.readings - consensus) / (self.readings + consensus).clip(min=1)
        return shortfalls.mean(1) + _FRAGILITY_WEIGHT * fragility
