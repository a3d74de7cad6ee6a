"""The scores of a set of cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from moseg.cases.validation import Outlined
from moseg.reporting import estimates
from moseg.reporting.audit import Audit
from moseg.reporting.cases import Answer, CaseScores, mean_of_known, score_case
from moseg.reporting.estimates import FRACTION, Estimate
from moseg.reporting.samples import Sample, sample

SAMPLES = 3  # cases that a report shows
_SAME_SIZE = 0.02  # observers who differ by less have no span to speak of


@dataclass(frozen=True)
class Comparison:
    """The mean of some cells of each case's table."""

    mask: str
    against: str
    cells: list[tuple[int, int]]  # rows and columns, as in `CaseScores`
    is_baseline: bool = False  # it is made from the outlines, not from the scan


@dataclass
class Scores:
    """Grows by one case at a time, and keeps no scan."""

    observers: tuple[str, ...]
    labels: tuple[str, ...]
    ways: list[str]  # what each mask is
    own_masks: list[int]  # for each observer, the mask that stands for them
    audit: Audit
    notes: Sequence[str] = ()
    most_samples: int = SAMPLES
    cases: list[CaseScores] = field(default_factory=list)
    samples: dict[int, Sample] = field(default_factory=dict)  # by patient
    findings: list[str] = field(default_factory=list)  # the report's first lines
    report: Path | None = None

    def add(self, case: Outlined, answer: Answer, group: int) -> None:
        self.cases.append(score_case(case, answer, group))
        self.audit.add(case, group, answer.consensus)
        if len(self.samples) < self.most_samples and group not in self.samples and answer.outer.any():
            self.samples[group] = sample(case, answer)

    @property
    def p(self) -> int:
        return len(self.ways)

    @property
    def groups(self) -> np.ndarray:
        return np.array([case.group for case in self.cases])

    @property
    def values(self) -> np.ndarray:
        """`(cases, p, observers, metrics)`: Dice, surface Dice and HD95. NaN where an observer has no outline."""
        return np.stack([case.overall[: self.p, :-1] for case in self.cases])

    @property
    def volumes(self) -> np.ndarray:
        """`(cases, labels, rows)`"""
        return np.stack([case.volumes for case in self.cases])

    @property
    def observer_volumes(self) -> np.ndarray:
        return self.volumes[:, :, self.p + 1 : -1]

    @property
    def span(self) -> float | None:
        """The fraction of the first and last observers' mean difference in size that the two ends reproduce."""
        totals = self.volumes.sum(1)
        both = totals[np.isfinite(totals[:, [self.p + 1, -2]]).all(1)].sum(0)
        first, last = both[[self.p + 1, -2]]
        return float((both[self.p - 1] - both[0]) / (last - first)) if abs(last - first) > _SAME_SIZE * first else None

    def comparisons(self) -> list[Comparison]:
        everyone = range(len(self.observers))
        consensus = self.p
        fused = len(self.observers)
        own = [Comparison(f"mask {k + 1}", self.observers[j], [(k, j)]) for j, k in enumerate(self.own_masks)]
        if len(everyone) == 1:
            return own
        pairs = [(consensus + 1 + a, b) for a, b in combinations(everyone, 2)]
        return [
            *own,
            Comparison("consensus", "each observer", [(consensus, j) for j in everyone]),
            Comparison("consensus", "STAPLE", [(consensus, fused)]),
            Comparison("STAPLE", "each observer", [(-1, j) for j in everyone], is_baseline=True),
            Comparison("each observer", "the others", pairs, is_baseline=True),
        ]

    def of(self, cells: list[tuple[int, int]], label: int | None = None) -> np.ndarray:
        """`(cases, metrics)`, for one label or as the mean of all."""
        tables = np.stack([case.overall if label is None else case.by_label[label] for case in self.cases])
        rows, columns = np.transpose(cells)
        return mean_of_known(tables[:, rows, columns], 1)

    def dice(self, cells: list[tuple[int, int]], label: int | None = None) -> Estimate | None:
        return estimates.mean(self.of(cells, label)[:, 0], self.groups, FRACTION)

    def band(self, part: str) -> Estimate | None:
        """A field of `Band`, over the disputed voxels. None if no case has two outlines that differ."""
        parts, disputed = np.array([(getattr(case.band, part), case.band.disputed) for case in self.cases]).T
        return estimates.ratio(parts, disputed, self.groups, estimates.POSITIVE if part == "size" else FRACTION)

    def volumes_held(self, label: int | None = None) -> Estimate | None:
        """The fraction of the observers' volumes that lie in their case's interval."""
        low, high = np.stack([case.intervals for case in self.cases], 1)[..., None]
        volumes = self.observer_volumes
        chosen = slice(None) if label is None else [label]
        held = ((low <= volumes) & (volumes <= high))[:, chosen]
        drawn = np.isfinite(volumes)[:, chosen]
        return estimates.ratio(held.sum((1, 2)), drawn.sum((1, 2)), self.groups, FRACTION)

    def summary(self) -> str:
        rows = [
            f"  {one.mask} to {one.against}: {dice:.3f}" for one in self.comparisons() if (dice := self.dice(one.cells))
        ]
        return "\n".join([*self.findings, f"Mean Dice on {len(self.cases)} cases, with 95% intervals:", *rows])
