"""Who draws larger, where, and by how much.

Each outline is compared with a reference: the mean of its case's outlines if everybody drew them, and otherwise the
model's consensus. An observer's effect is their excess over it, beyond the average observer's.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from math import comb, exp

import numpy as np
from scipy import ndimage

from moseg.cases.validation import Outlined
from moseg.reporting.estimates import Estimate, Statistic, estimate
from moseg.reporting.observers import Difference, differences
from moseg.reporting.overlap import box_round

TOTAL = "in all"
EDGE = "along the edge"
APART = "away from the edge"
_NEAR = 2  # voxels from the reference's edge
# Down and up each axis: of the patient, as DICOM has them, and of a picture.
_SIDES = {
    False: ("on the patient's right", "on the patient's left", "at the front", "at the back", "below", "above"),
    True: ("on the left", "on the right", "at the top", "at the bottom", "in the first slices", "in the last slices"),
}
_MOST_INFLATION = 100.0  # keeps an interval finite where the learnt cases do not vary at all
LEAST_PATIENTS = 3  # with fewer, nothing is said of an observer


@dataclass(frozen=True)
class Excess:
    """In voxels: for each place, the reference's size or its edge there, and each observer's excess."""

    group: int
    learnt: bool  # the reference comes from a network that has learnt from this very case
    outlined: np.ndarray
    sizes: dict[str, float]
    excesses: dict[str, np.ndarray]


def _excess(case: Outlined, references: list[np.ndarray], labels: tuple[str, ...], group: int, learnt: bool) -> Excess:
    box = box_round(np.logical_or.reduce([mask > 0 for mask in [*case.outlines, *references]]))
    masks = case.masks[:, *box]
    stacked = np.stack([mask[box] for mask in references])
    reference = (stacked > 0).mean(0, np.float32)
    sizes = {TOTAL: float(reference.sum())}

    core = reference > 0.5
    reach = [2 * _NEAR + 1 if side > 1 else 1 for side in case.scan.shape]
    near = ndimage.maximum_filter(core, reach) != ndimage.minimum_filter(core, reach, mode="constant")
    counted = near | (masks != stacked[0]).any(0)
    gaps = (masks[:, counted] > 0) - reference[counted]
    near = near[counted]
    points = np.argwhere(counted)
    places = {TOTAL: np.ones(len(points), bool), EDGE: near, APART: ~near}
    if near.any():
        offsets = (points - points[near].mean(0)) @ case.scan.placement[:3, :3].T
        offsets /= offsets[near].std(0) + case.scan.spacing.min()
        nearest = np.stack([-offsets, offsets], 2).reshape(-1, 6).argmax(1)
        sides = {name: nearest == k for k, name in enumerate(_SIDES[case.scan.affine is None]) if (nearest == k).any()}
        sizes |= {name: float((where & near).sum()) for name, where in sides.items()}
        places |= sides
    excesses = {name: gaps[:, where].sum(1) for name, where in places.items()}
    for label, title in enumerate(labels if len(labels) > 1 else (), 1):
        sizes[f"in {title}"] = np.count_nonzero(stacked == label) / len(stacked)
        excesses[f"in {title}"] = (masks == label).sum((1, 2, 3)) - sizes[f"in {title}"]
    return Excess(group, learnt, case.outlined, sizes, excesses)


def can_compare_directly(outlined: np.ndarray, groups: np.ndarray) -> bool:
    """Whether most cases, of enough patients, have every observer's outline."""
    whole = outlined.all(1)
    return bool(whole.all() or (whole.mean() >= 0.5 and len(set(groups[whole])) > LEAST_PATIENTS))


@dataclass
class Audit:
    observers: tuple[str, ...]
    labels: tuple[str, ...]
    by_model: bool
    cases: list[Excess] = field(default_factory=list)
    pairs: dict[tuple[int, int], list[tuple[int, Difference]]] = field(default_factory=lambda: defaultdict(list))

    def add(
        self, case: Outlined, group: int, consensus: np.ndarray | None = None, learnt: bool = False
    ) -> list[Difference]:
        """Returns how each pair of its outlines differs."""
        if len(self.observers) < 2:
            return []
        vars(self).pop("compared", None)
        drew = np.flatnonzero(case.outlined).tolist()
        found = differences(case.masks[drew])
        for pair, difference in zip(combinations(drew, 2), found, strict=True):
            self.pairs[pair].append((group, difference))
        if self.by_model and consensus is not None:
            self.cases.append(_excess(case, [consensus], self.labels, group, learnt))
        elif not self.by_model and case.outlined.all():
            self.cases.append(_excess(case, case.outlines, self.labels, group, learnt=False))
        return found

    def patients(self, observer: int) -> int:
        return len({case.group for case in self.cases if case.outlined[observer] and case.sizes[TOTAL]})

    @cached_property
    def compared(self) -> list[int]:
        """The observers with enough patients, from the one who draws least."""
        enough = self._enough()
        if len(enough) < 2:
            return []
        effects = self._effects(TOTAL, np.ones((1, len(self.cases))))[0]
        return sorted(enough, key=lambda observer: effects[observer])

    @property
    def sides(self) -> list[str]:
        known = dict.fromkeys(_SIDES[False] + _SIDES[True])
        return [name for name in known if any(case.sizes.get(name) for case in self.cases)]

    @property
    def places(self) -> list[str]:
        titles = [f"in {title}" for title in self.labels]
        return [TOTAL, *(name for name in titles if self._column(name).any()), EDGE, APART, *self.sides]

    def effect(self, observer: int, place: str) -> Estimate:
        """As a fraction of the whole structure; for a label, of that label."""
        return self._estimate(lambda weights: self._effects(place, weights)[:, observer], self.compared)

    def ratio(self, more: int, less: int) -> Estimate:
        """Of the sizes of two observers' outlines, allowing for their having been picked from all pairs."""

        def statistic(weights: np.ndarray) -> np.ndarray:
            sizes = (1 + self._effects(TOTAL, weights)).clip(min=1e-3)
            return np.log(sizes[:, more] / sizes[:, less])

        logs = self._estimate(statistic, [more, less], comb(len(self.compared), 2))
        return Estimate(exp(logs.value), exp(logs.low), exp(logs.high), logs.cases, logs.patients)

    def gap(self, more: int, less: int, place: str, weights: np.ndarray | None = None) -> np.ndarray:
        effects = self._effects(place, np.ones((1, len(self.cases))) if weights is None else weights)
        return effects[:, more] - effects[:, less]

    def surplus(self, more: int, less: int, side: str) -> Estimate:
        """The gap on one side, beyond the part of the whole gap that its length of edge accounts for."""
        part = self._column(side).sum() / sum(self._column(name).sum() for name in self.sides)

        def statistic(weights: np.ndarray) -> np.ndarray:
            return self.gap(more, less, side, weights) - part * self.gap(more, less, TOTAL, weights)

        return self._estimate(statistic, [more, less], comparisons=len(self.sides))

    def sizes_of_scans(self, observer: int) -> list[float]:
        """Of the reference, for each patient whom they outlined."""
        own = {case.group: case.sizes[TOTAL] for case in self.cases if case.outlined[observer]}
        return list(own.values())

    def _enough(self) -> list[int]:
        return [observer for observer in range(len(self.observers)) if self.patients(observer) >= LEAST_PATIENTS]

    def _column(self, place: str) -> np.ndarray:
        return np.array([case.sizes.get(place, 0) for case in self.cases])

    def _effects(self, place: str, weights: np.ndarray) -> np.ndarray:
        """`(draws, observers)`, as fractions of what the average observer draws. The reference's own bias cancels."""
        outlined = np.array([case.outlined for case in self.cases])
        enough = self._enough()
        whole = place if place in [f"in {title}" for title in self.labels] else TOTAL
        sizes = (weights @ (self._column(whole)[:, None] * outlined)).clip(min=1e-9)

        def over_reference(part: str) -> np.ndarray:
            excesses = np.array([case.excesses.get(part, 0 * case.outlined) for case in self.cases])
            return weights @ (excesses * outlined) / sizes

        effects = over_reference(place)
        average = 1 + over_reference(whole)[:, enough].mean(1, keepdims=True)
        return (effects - effects[:, enough].mean(1, keepdims=True)) / average.clip(min=1e-9)

    def _estimate(self, statistic: Statistic, observers: list[int], comparisons: int = 1) -> Estimate:
        """A network repeats the quirks of the cases that it learnt from. The held-out ones show what that hides."""
        patients = min(map(self.patients, observers))
        inflation = 1.0
        degrees = None
        if any(case.learnt for case in self.cases):
            inflation = min(
                max(self._scatter(learnt=False) / max(self._scatter(learnt=True), 1e-9), 1), _MOST_INFLATION
            )
            held_out = len({case.group for case in self.cases if not case.learnt})
            seen = 1 / inflation**2
            degrees = 1 / (seen**2 / (patients - 1) + (1 - seen) ** 2 / max(held_out, 1))  # Satterthwaite's
        groups = [case.group for case in self.cases]
        return estimate(
            statistic, groups, patients=patients, inflation=inflation, degrees=degrees, comparisons=comparisons
        )

    def _scatter(self, learnt: bool) -> float:
        """Of the outlines' sizes about what their observers usually draw."""
        outlined = np.array([case.outlined for case in self.cases])
        excesses = np.array([case.excesses[TOTAL] for case in self.cases])
        sizes = self._column(TOTAL)[:, None]
        usual = (excesses * outlined).sum(0) / (sizes * outlined).sum(0).clip(min=1e-9)
        chosen = outlined & np.array([[case.learnt == learnt] for case in self.cases])
        return float(np.sqrt(((excesses - usual * sizes)[chosen] ** 2).mean())) if chosen.any() else 0.0
