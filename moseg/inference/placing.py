"""Where an outline lies along a line through a run's range."""

from dataclasses import dataclass

import numpy as np
import torch

from moseg.portable.maps import Maps
from moseg.portable.readings import above, most_probable, neighbours, weighted

POSITIONS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Placing:
    """A mask's lean is its sum over the difference between the line's two ends. It rises along the line."""

    outline: float
    along: np.ndarray  # of the masks at POSITIONS


def place(maps: Maps, outline: np.ndarray, line: list[int]) -> Placing:
    """`line` lists the outputs along it. Anonymous raters have one line, from the tightest to the most generous."""
    if maps.decoding.anonymous:
        where = maps.classes(1) > 0
        direction = np.ones((maps.labels, where.sum()))
        masks = [above(maps.mean[:, where], maps.cuts(maps.generosity(position))) for position in POSITIONS]
    else:
        outputs = [maps.output(k) for k in line]
        where = (outputs[0] != outputs[-1]).any(0)
        there = torch.from_numpy(np.stack([output[:, where] for output in outputs]))
        direction = (there[-1].float() - there[0]).numpy()
        mixtures = (weighted(there, neighbours(position, len(line))) for position in POSITIONS)
        masks = [most_probable(mixture.__getitem__, maps.labels) for mixture in mixtures]

    def lean(classes: np.ndarray) -> float:
        return float(sum(direction[k, classes == k + 1].sum() for k in range(maps.labels)))

    return Placing(lean(outline[where]), np.array([lean(mask) for mask in masks]))


def positions(placings: list[Placing], weights: np.ndarray) -> np.ndarray:
    """For each row of the cases' weights, where the masks lean as the outlines do. Beyond the ends, it extrapolates."""
    found = []
    outlines = np.array([one.outline for one in placings])
    alongs = np.array([one.along for one in placings])
    for outline, along in zip(weights @ outlines, np.maximum.accumulate(weights @ alongs, 1), strict=True):
        beyond = (outline - outline.clip(along[0], along[-1])) / max(along[-1] - along[0], 1e-9)
        found.append(np.interp(outline, along, POSITIONS) + beyond)
    return np.array(found)
