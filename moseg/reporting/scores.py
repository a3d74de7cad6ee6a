"""The scores of a set of cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from moseg.cases.validation import Outlined
from moseg.reporting import plots
from moseg.reporting.metrics import CaseScores, score_case
from moseg.reporting.observers import Difference, differences

SAMPLES = 3  # cases that a report shows


@dataclass
class Scores:
    """Grows by one case at a time, and keeps no scan."""

    observers: tuple[str, ...]
    notes: Sequence[str] = ()
    most_samples: int = SAMPLES
    cases: list[CaseScores] = field(default_factory=list)
    differences: list[list[Difference]] = field(default_factory=list)
    samples: dict[int, plots.Sample] = field(default_factory=dict)  # by patient
    report: Path | None = None

    def add(self, case: Outlined, masks: Sequence[np.ndarray], group: int) -> None:
        self.cases.append(score_case(case, masks, group))
        self.differences.append(differences(case.masks))
        if len(self.samples) < self.most_samples and group not in self.samples and case.masks.any((1, 2, 3)).all():
            self.samples[group] = plots.sample(case, masks)

    @property
    def groups(self) -> list[int]:
        return [case.group for case in self.cases]

    @property
    def values(self) -> np.ndarray:
        """`(cases, p, observers, metrics)`: Dice, surface Dice and HD95."""
        return np.stack([case.outputs for case in self.cases])

    @property
    def span(self) -> float | None:
        """The share of the first and last observers' difference in size that the two ends reproduce."""
        outputs = np.sum([case.output_sizes for case in self.cases], 0)
        first, last = np.sum([case.observer_sizes for case in self.cases], 0)[[0, -1]]
        return float((outputs[-1] - outputs[0]) / (last - first)) if abs(last - first) > 0.02 * first else None

    def summary(self) -> str:
        rows = (
            f"  {k}: " + ", ".join(f"{value:.3f} to {name}" for value, name in zip(row, self.observers, strict=True))
            for k, row in enumerate(self.values[..., 0].mean(0), 1)
        )
        return "\n".join([f"Mean Dice of each mask on {len(self.cases)} cases:", *rows])
