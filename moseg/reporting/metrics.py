"""Measures of one label in one case. Masks are booleans, cut to the box that holds them all."""

import warnings
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
import torch
from monai.metrics.utils import get_mask_edges, get_surface_distance
from scipy.optimize import linear_sum_assignment

from moseg.reporting.overlap import box_round, dice

METRICS = ("dice", "surface_dice", "hd95")
TOLERANCE = 2.0  # for surface Dice: millimetres, or pixels in a picture
_HEADER_ERROR = 1.001  # a spacing of 2 mm is often stored as 2.000001, which must not put a neighbour out of reach
_SOFT_LEVELS = np.arange(1, 10) / 10  # QUBIQ's
_STAPLE_ROUNDS = 50  # ITK has no limit, and with two raters can creep on for thousands


def pair_scores(masks: Sequence[np.ndarray], references: Sequence[int], spacing: list[float], far: float) -> np.ndarray:
    """`(masks, references, METRICS)` against some of the masks themselves. NaN where both are empty.

    `far` is the HD95 where one of them is.
    """
    edges = [_edges(mask) for mask in masks]
    # One distance map for each mask serves all of its pairs.
    anywhere = torch.stack(edges).any(0)
    reach = [get_surface_distance(anywhere, edge, spacing=spacing) if edge.any() else None for edge in edges]
    on_edge = [edge[anywhere] for edge in edges]
    scores = np.full((len(masks), len(references), len(METRICS)), np.nan)
    for a, column in np.ndindex(scores.shape[:2]):
        b = references[column]
        to_a = reach[a]
        to_b = reach[b]
        if to_a is not None and to_b is not None:
            ways = np.asarray(to_b[on_edge[a]]), np.asarray(to_a[on_edge[b]])
            close = (np.concatenate(ways) <= TOLERANCE * _HEADER_ERROR).mean()
            scores[a, column] = dice(masks[a], masks[b]), close, max(np.quantile(way, 0.95) for way in ways)
        elif to_a is not None or to_b is not None:
            scores[a, column] = 0, 0, far
    return scores


def _edges(shape: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(np.pad(shape, 1))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return torch.as_tensor(get_mask_edges(tensor, tensor, crop=False)[0])


def soft_dice(probability: np.ndarray, outlines: Sequence[np.ndarray]) -> float:
    """QUBIQ's score: the mean Dice of the probability and the observers' mean, each cut at nine levels."""
    votes = np.sum(outlines, 0, np.uint8) / len(outlines)
    return float(np.mean([dice(probability > level, votes > level) for level in _SOFT_LEVELS]))


def set_scores(masks: Sequence[np.ndarray], outlines: Sequence[np.ndarray]) -> tuple[float, float]:
    """The squared generalised energy distance by 1 - IoU (Kohl et al., 2018), and the IoU when paired one to one."""
    marked = np.logical_or.reduce([*masks, *outlines])
    flat = np.array([mask[marked] for mask in [*masks, *outlines]], np.float32)
    overlaps = flat @ flat.T
    unions = overlaps.diagonal() + overlaps.diagonal()[:, None] - overlaps
    distances = (unions - overlaps) / unions.clip(min=1)
    p = len(masks)
    across = distances[:p, p:]
    energy = 2 * across.mean() - distances[:p, :p].mean() - distances[p:, p:].mean()
    return float(energy), float(1 - across[linear_sum_assignment(across)].mean())


def staple(outlines: Sequence[np.ndarray]) -> np.ndarray:
    """Warfield et al.'s fusion of whole masks, by ITK. The background far from all of them is left out, for speed."""
    fused = np.zeros(outlines[0].shape, bool)
    marked = np.logical_or.reduce(outlines)
    if marked.any():
        box = box_round(marked, margin=1)
        images = [sitk.GetImageFromArray(np.ascontiguousarray(mask[box], np.uint8)) for mask in outlines]
        fusion = sitk.STAPLEImageFilter()
        fusion.SetMaximumIterations(_STAPLE_ROUNDS)
        fused[box] = sitk.GetArrayFromImage(fusion.Execute(images)) > 0.5
    return fused
