"""The scores of one case."""

from dataclasses import dataclass

import numpy as np

from moseg.cases.validation import Outlined
from moseg.inference.sizes import Sizes
from moseg.portable.maps import Maps
from moseg.portable.readings import above, label_counts
from moseg.reporting.metrics import METRICS, pair_scores, set_scores, soft_dice, staple
from moseg.reporting.overlap import box_round

SET_METRICS = ("soft_dice", "ged", "matched_iou")
_BOTH_EMPTY = (1, 1, 0)


@dataclass(frozen=True)
class Answer:
    """What a run, or another tool, says of one scan. The arrays lie on its grid."""

    masks: list[np.ndarray]  # classes
    mean: np.ndarray  # (labels, x, y, z): probabilities in 255ths
    consensus: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    intervals: np.ndarray  # (2, labels): of the volumes, in voxels

    @staticmethod
    def of_run(maps: Maps) -> "Answer":
        intervals = Sizes.of(maps).intervals(maps.decoding.calibration)
        return Answer(maps.masks(), maps.mean, maps.consensus, maps.inner, maps.outer, intervals)

    @staticmethod
    def of_masks(masks: np.ndarray, labels: int) -> "Answer":
        """Their votes stand in for a probability."""
        votes = np.array([(masks == label).sum(0, np.uint16) for label in range(1, labels + 1)])
        mean = ((255 * votes + len(masks) // 2) // len(masks)).astype(np.uint8)
        volumes = np.array([label_counts(mask, labels) for mask in masks])
        consensus, inner, outer = (above(mean, [cut] * labels) for cut in (128, 254, 0))
        return Answer(list(masks), mean, consensus, inner, outer, np.array([volumes.min(0), volumes.max(0)]))


@dataclass(frozen=True)
class Band:
    """In voxels."""

    disputed: int  # by the observers
    held: int  # of those, between inner and outer
    held_by_masks: int  # of those, on which the numbered masks differ too
    size: int


@dataclass(frozen=True)
class CaseScores:
    """The rows are the p masks, the consensus, the observers and STAPLE. The columns are the last two kinds.

    A value is NaN where an outline is missing. Among several labels, it is also NaN for one that neither mask has.
    """

    name: str
    group: int  # the patient
    by_label: np.ndarray  # (labels, rows, columns, METRICS)
    overall: np.ndarray  # (rows, columns, METRICS): the mean of the labels
    volumes: np.ndarray  # (labels, rows), in `unit`
    intervals: np.ndarray  # (2, labels), in `unit`
    unit: str
    sets: np.ndarray  # (labels, SET_METRICS)
    band: Band


def score_case(case: Outlined, answer: Answer, group: int) -> CaseScores:
    outlines = case.outlines
    labels = len(answer.mean)
    answers = len(answer.masks) + 1
    is_column = np.append(case.outlined, len(outlines) > 1)
    is_row = np.append(np.ones(answers, bool), is_column)
    by_label = np.full((labels, len(is_row), len(is_column), len(METRICS)), np.nan)
    volumes = np.full((labels, len(is_row)), np.nan)
    sets = np.full((labels, len(SET_METRICS)), np.nan)
    axes = [axis for axis in range(3) if case.scan.shape[axis] > 1]
    spacing = case.scan.spacing[axes]
    diagonal = float(np.linalg.norm(spacing * np.take(case.scan.shape, axes)))

    for k in range(labels):
        drawn = [outline == k + 1 for outline in outlines]
        masks = [mask == k + 1 for mask in [*answer.masks, answer.consensus]] + drawn
        masks += [staple(drawn)] if len(drawn) > 1 else []
        marked = np.logical_or.reduce(masks)
        box = box_round(marked)
        masks = [mask[box].reshape([marked[box].shape[axis] for axis in axes]) for mask in masks]
        volumes[k, is_row] = [np.count_nonzero(mask) for mask in masks]
        by_label[k][np.ix_(is_row, is_column)] = pair_scores(
            masks, range(answers, len(masks)), spacing.tolist(), diagonal
        )
        if labels == 1 or marked.any():
            counted = marked | (answer.mean[k] > 0)
            soft = soft_dice(answer.mean[k][counted] / 255, [one[counted] for one in drawn])
            sets[k] = soft, *set_scores(masks[: answers - 1], masks[answers : answers + len(drawn)])

    overall = mean_of_known(by_label, 0)
    overall[np.isnan(overall[..., 0]) & is_row[:, None] & is_column] = _BOTH_EMPTY
    size, unit = case.scan.voxel_size
    return CaseScores(
        name=case.name,
        group=group,
        by_label=by_label if labels > 1 else overall[None],
        overall=overall,
        volumes=volumes * size,
        intervals=answer.intervals * size,
        unit=unit,
        sets=sets,
        band=_band(outlines, answer),
    )


def mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmean`, without its warning where nothing is known."""
    return np.ma.masked_invalid(values).mean(axis).filled(np.nan)


def _band(outlines: list[np.ndarray], answer: Answer) -> Band:
    disputed = np.logical_or.reduce([outline != outlines[0] for outline in outlines])
    band = answer.outer != answer.inner
    votes = np.array([mask[disputed] for mask in answer.masks])
    return Band(len(votes[0]), int(band[disputed].sum()), int((votes != votes[0]).any(0).sum()), int(band.sum()))
