"""Dice, surface Dice and HD95 of masks against observers."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from monai.metrics.utils import get_mask_edges, get_surface_distance
from scipy import ndimage

from moseg.cases.validation import Outlined
from moseg.reporting.observers import dice

METRICS = ("dice", "surface_dice", "hd95")
TOLERANCE = 2.0  # for surface Dice: millimetres, or pixels in a picture
_HEADER_ERROR = 1.001  # a spacing of 2 mm is often stored as 2.000001, which must not put a neighbour out of reach


@dataclass(frozen=True)
class CaseScores:
    name: str
    group: int  # the patient
    outputs: np.ndarray  # (p, observers, metrics)
    between: np.ndarray  # (pairs of observers, metrics)
    output_sizes: np.ndarray  # (p,): the share of the scan that is marked
    observer_sizes: np.ndarray  # (observers,)


def score_case(case: Outlined, masks: Sequence[np.ndarray], group: int) -> CaseScores:
    """Each metric is the mean over the labels that either mask of the pair has."""
    p, m = len(masks), len(case.masks)
    pairs = [(k, p + j) for k in range(p) for j in range(m)] + list(combinations(range(p, p + m), 2))
    everything = [*masks, *case.masks]
    axes = [axis for axis in range(3) if case.scan.shape[axis] > 1]
    spacing = case.scan.spacing[axes].tolist()
    diagonal = float(np.linalg.norm(case.scan.spacing[axes] * np.take(case.scan.shape, axes)))

    found: list[list[tuple[float, float, float]]] = [[] for _ in pairs]
    for label in range(1, max(int(mask.max()) for mask in everything) + 1):
        boxes = ndimage.find_objects(np.logical_or.reduce([mask == label for mask in everything]).view(np.uint8))
        if not boxes:
            continue
        shapes = [
            (mask[boxes[0]] == label).reshape([boxes[0][a].stop - boxes[0][a].start for a in axes])
            for mask in everything
        ]
        edges = [_edges(shape) for shape in shapes]
        # One distance map for each mask serves all of its pairs.
        anywhere = torch.stack(edges).any(0)
        reach = [get_surface_distance(anywhere, edge, spacing=spacing) if edge.any() else None for edge in edges]
        on = [edge[anywhere] for edge in edges]
        for scores, (a, b) in zip(found, pairs, strict=True):
            to_a, to_b = reach[a], reach[b]
            if to_a is not None and to_b is not None:
                ways = np.asarray(to_b[on[a]]), np.asarray(to_a[on[b]])
                close = float((np.concatenate(ways) <= TOLERANCE * _HEADER_ERROR).mean())
                scores.append((dice(shapes[a], shapes[b]), close, max(float(np.quantile(way, 0.95)) for way in ways)))
            elif to_a is not None or to_b is not None:
                scores.append((0, 0, diagonal))
    means = np.array([np.mean(scores or [(1, 1, 0)], 0) for scores in found])
    sizes = np.array([np.count_nonzero(mask) / mask.size for mask in everything])
    return CaseScores(case.name, group, means[: p * m].reshape(p, m, 3), means[p * m :], sizes[:p], sizes[p:])


def _edges(shape: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(np.pad(shape, 1))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return torch.as_tensor(get_mask_edges(tensor, tensor, crop=False)[0])


def interval(values: np.ndarray, groups: Sequence[int]) -> np.ndarray:
    """The 95% bootstrap interval of the mean over cases, `(2, ...)`, drawing whole patients."""
    _, patient, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), 2000)
    weights = draws[:, patient] / (draws @ sizes)[:, None]
    return np.quantile(np.tensordot(weights, values, 1), [0.025, 0.975], axis=0)
