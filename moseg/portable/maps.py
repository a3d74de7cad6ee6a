"""One scan's probabilities, and the masks that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from .calibration import Calibration
from .plan import Plan
from .readings import above, anonymous_cut, generosity_at, most_probable, neighbours, peak_logit, weighted
from .resampling import resample
from .voxels import Voxels


@dataclass(frozen=True)
class Decoding:
    """What a run's outputs mean."""

    plan: Plan
    shares: tuple[float, ...]  # of each output in the observers' mean
    anonymous: bool
    calibration: Calibration


@dataclass(frozen=True)
class Maps:
    """Probabilities are in 255ths, without the background's. Every array is in the order of the scan's own axes."""

    decoding: Decoding
    scan: Voxels
    outputs: Tensor  # (p, labels, x, y, z), on the working grid

    @property
    def labels(self) -> int:
        return self.outputs.shape[1]

    @property
    def positions(self) -> list[float]:
        return np.linspace(0, 1, len(self.outputs)).tolist()

    def mixed(self, weights: Sequence[float]) -> np.ndarray:
        """`(labels, x, y, z)`: the outputs' weighted sum."""
        result = np.empty((self.labels, *self.scan.shape), np.uint8)
        for label in range(self.labels):
            result[label] = self._in_scans_axes(self._resampled(weights, label).round_().byte().numpy())
        return result

    @cached_property
    def mean(self) -> np.ndarray:
        """`(labels, x, y, z)`: that an observer gives a voxel the label."""
        return self.mixed(self.decoding.shares)

    @cached_property
    def any_label(self) -> np.ndarray:
        return self.mean[0] if self.labels == 1 else self.mean.sum(0, np.uint16).clip(max=255).astype(np.uint8)

    @cached_property
    def peaks(self) -> np.ndarray:
        return self.mean.max((1, 2, 3)).astype(float)

    @property
    def presence(self) -> np.ndarray:
        """For each label, from 0 to 1: that an observer marks it anywhere."""
        intercept, slope = self.decoding.calibration.presence
        return expit(intercept + slope * peak_logit(self.peaks)) * (self.peaks > 0)

    def cuts(self, generosity: float) -> list[float]:
        return [anonymous_cut(generosity, *label) for label in zip(self.peaks, self.presence, strict=True)]

    def classes(self, position: float) -> np.ndarray:
        """The mask at `position`, from 0 (the first observer's end, or the tightest) to 1."""
        if self.decoding.anonymous:
            return self.classes_from(self.mean[None], position)
        weights = neighbours(position, len(self.outputs))
        return self._in_scans_axes(most_probable(lambda label: self._resampled(weights, label), self.labels))

    def line(self, outputs: Sequence[int]) -> np.ndarray:
        """`(outputs, labels, x, y, z)` on the scan's grid, for `classes_from`. Of anonymous raters, only the mean."""
        if self.decoding.anonymous:
            return self.mean[None]
        return np.stack([self.mixed(np.eye(len(self.outputs))[k].tolist()) for k in outputs])

    def classes_from(self, line: np.ndarray, position: float) -> np.ndarray:
        """As `classes`, from any of the voxels of a `line`. This is quick for a slice, or for the disputed voxels."""
        if self.decoding.anonymous:
            return above(line[0], self.cuts(generosity_at(position, len(self.outputs))))
        weights = neighbours(position, len(line))
        return most_probable(lambda label: weighted(torch.from_numpy(line[:, label]), weights), self.labels)

    def masks(self) -> list[np.ndarray]:
        return [self.classes(position) for position in self.positions]

    @cached_property
    def consensus(self) -> np.ndarray:
        return above(self.mean, [0] * self.labels) * (self.mean.max(0) > 255 - self.any_label)

    @property
    def inner(self) -> np.ndarray:
        return above(self.mean, [255 - self.decoding.calibration.level] * self.labels)

    @property
    def outer(self) -> np.ndarray:
        return above(self.mean, [0] * self.labels) * (
            (self.any_label >= self.decoding.calibration.level) | (self.consensus > 0)
        )

    def spread(self) -> dict[str, np.ndarray]:
        return {"consensus": self.consensus, "inner": self.inner, "outer": self.outer}

    def _resampled(self, weights: Sequence[float], label: int) -> Tensor:
        shape = tuple(self.decoding.plan.orientation(self.scan).ordered(self.scan.shape).tolist())
        return resample(weighted(self.outputs[:, label], weights)[None], shape)[0]

    def _in_scans_axes(self, values: np.ndarray) -> np.ndarray:
        return self.decoding.plan.orientation(self.scan).undo(values[None])[0]
