"""Deciding, for a whole data set, what the values in its masks mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from moseg.io.masks import WHITE
from moseg.settings import MAX_LABELS

_LIGHT_BORDER, _DARK_BORDER = 0.9, 0.5  # shares of a picture's border; between them, the mask alone cannot tell


@dataclass(frozen=True)
class MaskFacts:
    values: tuple[int, ...]
    light_border: float | None


def backgrounds(masks: Sequence[MaskFacts], shade: str) -> list[int | None]:
    """The background value of each of one observer's masks, or None where it cannot be told."""
    telling = [mask.light_border for mask in masks if mask.light_border is not None and len(mask.values) > 1]
    usual = median(telling) if telling else 0.0

    def background(mask: MaskFacts) -> int | None:
        if mask.light_border is None:
            return 0
        light = max(mask.values[-1], 1)
        dark = mask.values[0] if len(mask.values) == 2 else 0
        if shade != "auto":
            return light if shade == "dark" else dark
        # Label maps count up from 0. Only a picture meant for the eye can have a white background.
        if light < WHITE // 2:
            return 0
        if usual >= _LIGHT_BORDER:
            return dark if len(mask.values) > 1 and mask.light_border <= 1 - _LIGHT_BORDER else light
        if usual <= _DARK_BORDER:
            return light if len(mask.values) > 1 and mask.light_border >= 0.99 else dark
        return None

    return [background(mask) for mask in masks]


def label_values(by_observer: dict[str, list[set[int]]]) -> tuple[tuple[int, ...], list[str]]:
    """The data set's labels and any problems, from the values other than background in each observer's masks.

    Where each observer marks one thing, the labels are `(1,)` whatever values they used.
    """
    used = {name: set().union(*masks) for name, masks in by_observer.items()}
    everything = set().union(*used.values())
    if not everything:
        return (1,), ["Every mask is empty. Check that the right files and structures are named."]
    single = all(len(mask) <= 1 for masks in by_observer.values() for mask in masks)
    if single and all(len(values - {WHITE}) <= 1 for values in used.values()):
        return (1,), []
    problems = []
    if len(everything) > MAX_LABELS:
        problems.append(f"The masks hold {len(everything)} labels; the limit is {MAX_LABELS}. Merge some.")
    elif not any(values == everything for values in used.values()):
        found = "; ".join(f"{name} uses {sorted(values)}" for name, values in used.items())
        problems.append(f"The observers number their labels differently: {found}. Give each structure one value.")
    return tuple(sorted(everything)), problems


def to_classes(voxels: np.ndarray, background: int, labels: tuple[int, ...]) -> np.ndarray:
    """0 for the background and 1, 2, ... for the labels in order."""
    if len(labels) == 1:
        return (voxels != background).astype(np.uint8)
    return ((np.searchsorted(labels, voxels) + 1) * (voxels != background)).astype(np.uint8)
