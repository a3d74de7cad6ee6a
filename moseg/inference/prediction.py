"""What a model gives for one scan."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.app.errors import InputError
from core.app.files import is_portable_name
from moseg.inference.arrays import Layout
from moseg.inference.ways import Ways
from moseg.io.volume import Volume
from moseg.io.writers import Masks
from moseg.portable.maps import Maps
from moseg.portable.readings import neighbours
from moseg.runs import Run

_LONGEST_STEM = 60  # letters, which any file system takes in any alphabet


@dataclass(frozen=True)
class Prediction:
    """Every array has the shape and the axis order of the scan. Masks hold the labels' values, and 0 elsewhere."""

    run: Run
    ways: Ways
    scan: Volume
    maps: Maps
    layout: Layout
    strangeness: float  # the scan's distance from the training scans, where 1 is refused
    fragility: Callable[[], np.ndarray]  # of each label; measured when it is asked for

    def __len__(self) -> int:
        return self.run.p

    def mask(self, position: float | str) -> np.ndarray:
        """At a position from 0 (the first observer's end, or the tightest) to 1; or in a named observer's way."""
        return self._labelled(self.maps.classes(self.position(position)))

    def masks(self) -> list[np.ndarray]:
        return [self._labelled(classes) for classes in self.maps.masks()]

    @property
    def consensus(self) -> np.ndarray:
        """The most probable reading."""
        return self._labelled(self.maps.consensus)

    @property
    def inner(self) -> np.ndarray:
        """What nearly every observer marks."""
        return self._labelled(self.maps.inner)

    @property
    def outer(self) -> np.ndarray:
        """What any observer may mark."""
        return self._labelled(self.maps.outer)

    def probability(self, label: int | str | None = None, at: float | str | None = None) -> np.ndarray:
        """From 0 to 1: that an observer marks a voxel at all, or with a label, given by its value or its name.

        `at` asks for one position or observer, in place of the mean of all.
        """
        levels = self.maps.mean if at is None else self.maps.mixed(neighbours(self.position(at), len(self)))
        chosen = levels.sum(0, np.uint16).clip(max=255) if label is None else levels[self.run.legend.index(label)]
        return self.layout.given_back(chosen) / np.float32(255)

    def position(self, position: float | str) -> float:
        if isinstance(position, str):
            return self.ways.position_of(position)
        if not 0 <= position <= 1:
            raise InputError(f"The position is {position}. Give a number from 0 to 1.")
        return float(position)

    def files(self, at: float | str | None = None) -> Masks:
        """Named for writing: the one mask at a position or of an observer, or else all of them and their spread."""
        legend = self.run.legend
        maps = self.maps
        if at is not None:
            position = self.position(at)
            way = self.ways.describe(position)
            stem = _observers_stem(way) if isinstance(at, str) else f"at-{at:g}"
            return Masks(self.scan, legend.labels, legend.titles, {stem: maps.classes(position)}, [way])
        classes = {str(k): mask for k, mask in enumerate(maps.masks(), 1)}
        by_label = {f"probability-{value}": own for value, own in zip(legend.labels, maps.mean, strict=True)}
        return Masks(
            scan=self.scan,
            labels=legend.labels,
            label_titles=legend.titles,
            classes=classes,
            ways=self.ways.describe_all(),
            disagreement=disagreement(list(classes.values())) if len(self) > 1 else None,
            spread=maps.spread(),
            probabilities={"probability": maps.any_label} | (by_label if maps.labels > 1 else {}),
        )

    def _labelled(self, classes: np.ndarray) -> np.ndarray:
        labels = self.run.legend.labels
        return self.layout.given_back(np.array([0, *labels], np.min_scalar_type(labels[-1]))[classes])


def _observers_stem(name: str) -> str:
    stem = re.sub(r"[^\w-]+", "-", name)[:_LONGEST_STEM]
    return stem if is_portable_name(stem) else f"observer-{stem[: _LONGEST_STEM // 2]}"


def disagreement(masks: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """In each voxel, how many of the masks are outvoted."""
    disputed = np.zeros_like(masks[0], bool)
    for mask in masks[1:]:
        disputed |= mask != masks[0]
    where = np.nonzero(disputed)
    votes = np.stack([mask[where] for mask in masks])
    result = np.zeros_like(masks[0], np.uint8)
    result[where] = len(masks) - np.max([(votes == own).sum(0) for own in votes], 0)
    return result
